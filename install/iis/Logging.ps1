# A site's logging settings, and putting them back.

$EtwTarget = 2
$NeededFields = @{
    Date = 0x1; Time = 0x2; UserName = 0x8; Method = 0x80; UriStem = 0x100; UriQuery = 0x200
    HttpStatus = 0x400; BytesSent = 0x1000; ServerPort = 0x8000; UserAgent = 0x10000
    Host = 0x100000; ClientIP = 0x4
}
$NeededHeaders = 'Content-Type', 'ETag', 'Last-Modified', 'X-Robots-Tag'

function Get-LogElement($Server, [long] $Id) {
    foreach ($site in $Server.Sites) { if ($site.Id -eq $Id) { return $site.LogFile } }
}

# What the site's own <logFile> holds. The API merges that with siteDefaults; the file does not.
function Find-OwnNode([long] $Id, [string] $Below) {
    $document = [xml] [IO.File]::ReadAllText((Get-IisFile 'config/applicationHost.config'))
    $document.SelectSingleNode("//system.applicationHost/sites/site[@id='$Id']/logFile$Below")
}

function Get-CustomFieldName($Log) {
    foreach ($field in $Log.GetCollection('customFields')) {
        $field.GetAttributeValue('logFieldName')
    }
}

function Get-FlagChange($Log, [long] $Id, [string] $Name, [int] $Wanted) {
    $current = [int] $Log.GetAttributeValue($Name)
    $added = $Wanted -band -bnot $current
    if (-not $added) { return }
    $own = Find-OwnNode $Id "/@$Name"
    $text = if ($null -ne $own) { $own.Value } else { $null }
    @{ Name = $Name; Value = $current -bor $added; Added = $added; OwnText = $text }
}

function Enable-Logging([hashtable] $Site, [bool] $Tracing) {
    Use-Server {
        param($server)
        $log = Get-LogElement $server $Site.Id
        $fields = [int] ($NeededFields.Values | Measure-Object -Sum).Sum
        $flags = @(Get-FlagChange $log $Site.Id 'logExtFileFlags' $fields)
        $headers = @()
        if ($Tracing) {
            $flags += @(Get-FlagChange $log $Site.Id 'logTargetW3C' $EtwTarget)
            $present = @(Get-CustomFieldName $log)
            $headers = @($NeededHeaders | Where-Object { $present -notcontains $_ })
        }
        if (-not $flags -and -not $headers) { return }
        $undo = @{
            Kind = 'Logging'; Lasting = $true; Id = $Site.Id; Flags = $flags; Headers = $headers
            HadLog = $null -ne (Find-OwnNode $Site.Id '')
            HadFields = $null -ne (Find-OwnNode $Site.Id '/customFields')
        }
        $names = @($flags | ForEach-Object { $_.Name }) + $headers
        Invoke-Change "Extend the logging of '$($Site.Name)': $($names -join ', ')" $undo {
            foreach ($flag in $flags) { $log.SetAttributeValue($flag.Name, [int] $flag.Value) }
            foreach ($header in $headers) { Add-HeaderField $log $header }
            $server.CommitChanges()
            if ($headers) { Assert-FieldsKept $Site $present }
        }
    }
}

# IIS's reference does not say whether a site's own custom fields join those of siteDefaults.
function Assert-FieldsKept([hashtable] $Site, [string[]] $Earlier) {
    $now = @(Use-Server { param($server) Get-CustomFieldName (Get-LogElement $server $Site.Id) })
    $lost = @($Earlier | Where-Object { $now -notcontains $_ })
    if ($lost) {
        throw "'$($Site.Name)' would stop logging $($lost -join ', '). Add that to the site itself."
    }
}

function Add-HeaderField($Log, [string] $Header) {
    $collection = $Log.GetCollection('customFields')
    $field = $collection.CreateElement('add')
    $field.SetAttributeValue('logFieldName', $Header)
    $field.SetAttributeValue('sourceName', $Header)
    $field.SetAttributeValue('sourceType', 'ResponseHeader')
    $collection.Add($field) | Out-Null
}

function Undo-Flag($Log, [hashtable] $Flag) {
    $current = [int] $Log.GetAttributeValue($Flag.Name)
    if (-not ($current -band $Flag.Added)) { return }
    if ($current -ne $Flag.Value) {
        # Someone has changed it since, and their part stays.
        $Log.SetAttributeValue($Flag.Name, [int] ($current -band -bnot $Flag.Added))
    } elseif ($null -eq $Flag.OwnText) {
        $Log.GetAttribute($Flag.Name).Delete()
    } else {
        $Log.SetAttributeValue($Flag.Name, [string] $Flag.OwnText)
    }
}

function Undo-Logging([hashtable] $Entry) {
    Use-Server {
        param($server)
        $log = Get-LogElement $server $Entry.Id
        if ($null -eq $log) { return }
        foreach ($flag in $Entry.Flags) { Undo-Flag $log $flag }
        if ($Entry.Headers) {
            $collection = $log.GetCollection('customFields')
            foreach ($field in @($collection)) {
                if ($Entry.Headers -contains $field.GetAttributeValue('logFieldName')) {
                    $collection.Remove($field)
                }
            }
        }
        $server.CommitChanges()
    }
    if (-not $Entry.HadFields) { Remove-EmptyElement $Entry.Id 'customFields' }
    if (-not $Entry.HadLog) { Remove-EmptyElement $Entry.Id '' }
}

# Removes <logFile>, or its child of that name, if nothing is left in it.
function Remove-EmptyElement([long] $Id, [string] $Child) {
    if ($null -eq (Find-OwnNode $Id ("/$Child".TrimEnd('/') + '[not(* | @*)]'))) { return }
    Use-Server {
        param($server)
        $element = Get-LogElement $server $Id
        if ($Child) { $element = $element.GetChildElement($Child) }
        $element.Delete()
        $server.CommitChanges()
    }
}
