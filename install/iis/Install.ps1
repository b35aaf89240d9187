# The order of an installation: decide and refuse first, then change.

function Get-Plan([hashtable] $Options, [string] $InstallDir) {
    $configDir = Join-Path $env:ProgramData 'traffic-sitemap'
    if ($Journal.Settled) { $configDir = $Journal.ConfigDir }
    $configDir = Select-Folder 'ConfigDir' $Options.ConfigDir $configDir ($Journal.Settled -gt 0)
    $configFile = Join-Path $configDir 'config.ini'
    $text = if ([IO.File]::Exists($configFile)) { [IO.File]::ReadAllText($configFile) } else { '' }
    $dataDir = if ($text) { Get-ConfiguredDataDir $text } else { 'data' }
    if (-not $dataDir) { throw "$configFile has no DataDir. Set it in [DEFAULT]." }
    $dataDir = [IO.Path]::Combine($configDir, $dataDir)
    $dataDir = Select-Folder 'DataDir' $Options.DataDir $dataDir ([bool] $text)
    foreach ($name in 'WriteToRobots', 'PingSearchEngines') {
        if ($text -and $Options[$name] -and $text -notmatch "(?m)^\s*$name\s*=\s*1") {
            Write-Warning "$configFile keeps its settings. Set $name=1 there."
        }
    }

    $all = @(Get-SiteList)
    foreach ($site in $all) {
        $bindings = $site.Bindings |
            ForEach-Object { "$($_.Scheme) $($_.Address):$($_.Port):$($_.HostName)" }
        Write-Host "Site $($site.Id), '$($site.Name)': $($bindings -join ', ')"
    }
    $sections = @(Get-NewSection $all $Options $text)
    $newText = Format-Config $text $sections $Options $dataDir
    $sites = @($all | Where-Object { Test-Configured $_ $newText })
    if (-not $sites) { throw 'No site can be served. Name one with -Site or -SiteUrl.' }
    $extras = Select-Extras $Options.Extras
    $plan = @{
        InstallDir = $InstallDir; ConfigDir = $configDir; DataDir = $dataDir
        ConfigFile = $configFile; ConfigText = $newText; Sections = $sections; Sites = $sites
        Environment = Get-EnvironmentPath $Options.Clone $InstallDir $extras
        Extras = $extras; Checking = -not $Options.NoCheck
        Tracing = Test-Tracing
        # A request that was traced would count again if it were read from a log.
        Importing = -not $Journal.Settled -and -not (Get-Child $dataDir 'ring')
    }
    Assert-Plan $plan $all
    $plan
}

function Select-Folder([string] $Name, [string] $Given, [string] $Otherwise, [bool] $Fixed) {
    $other = Get-FullPath $Otherwise
    if (-not $Given) { return $other }
    if ($Fixed -and (Get-FullPath $Given) -ne $other) {
        throw "$Name is $other already, and is not moved. Leave out -$Name."
    }
    Get-FullPath $Given
}

function Assert-Plan([hashtable] $Plan, [hashtable[]] $AllSites) {
    foreach ($name in 'InstallDir', 'ConfigDir', 'DataDir') {
        foreach ($site in $AllSites | Where-Object { Test-Inside $Plan[$name] $_.Folder }) {
            throw "$name $($Plan[$name]) is inside the site '$($site.Name)'. Choose a folder outside."
        }
    }
    if (-not (Test-IniValue $Plan.DataDir)) { throw "Choose a DataDir without ' #' or ' ;'." }
    # The account may write all over it, and -RemoveData deletes it.
    if ((Get-Child $Plan.DataDir) -and -not (Get-Child $Plan.DataDir 'ring') -and
        $Plan.DataDir -ne $Journal.DataDir) {
        throw "DataDir $($Plan.DataDir) holds other files. Choose a folder of its own."
    }
    if (-not $Journal.Entries -and ((Find-Task $BridgeTask) -or (Find-Task $EmitterTask))) {
        throw "traffic-sitemap is installed, but not in $($Plan.InstallDir). Pass that -InstallDir."
    }
}

function Add-Folder([string] $Path, [hashtable[]] $Undo) {
    if (-not [IO.Directory]::Exists($Path)) {
        Invoke-Change "Create $Path" $Undo { New-ClosedFolder $Path }
    } elseif (-not $Journal.Settled) {
        Write-Warning "$Path exists, and keeps its permissions. Check that users cannot write to it."
    }
}

function Import-OldLog([hashtable] $Plan, [hashtable] $Section) {
    $site = $Section.Site
    if (-not (Get-Child $site.LogFolder '*.log')) { return }
    $robots = Join-Path $site.Root 'robots.txt'
    $undo = @(
        Get-NewChildrenUndo $Plan.DataDir '*'
        Get-NewChildrenUndo $site.Root 'trafficbasedsspsitemap*'
        if ([IO.File]::Exists($robots)) { Get-ContentUndo $robots }
        else { @{ Kind = 'NewPath'; Path = $robots } }
    )
    Invoke-Change "Import $($site.LogFolder), and publish $($Section.Url)'s sitemaps" $undo {
        # A notification could not be undone. Code 1 means that there is nothing to publish.
        $build = 'build', $site.LogFolder, '--site', $Section.Url, '--config', $Plan.ConfigFile,
            '--set', 'PingSearchEngines=0'
        Invoke-Program (Get-Program $Plan.Environment 'traffic-sitemap') $build -Accept 0, 1 |
            Write-Host
    }
}

function Get-TaskDefinition([hashtable] $Plan) {
    $source = @('etw')
    if (-not $Plan.Tracing) { $source = @('follow') + @($Plan.Sites | ForEach-Object { $_.LogFolder }) }
    @{
        $BridgeTask = Format-Task $Plan $BridgeTask 'sitemap-logpipe' $source
        $EmitterTask = Format-Task $Plan $EmitterTask 'traffic-sitemap' 'run'
    }
}

function Install-Plan([hashtable] $Plan, [string] $Clone, [string] $Python) {
    Add-Folder $Plan.InstallDir @()
    Grant-Access $Plan.InstallDir $ReadAccess
    $source = if ($Plan.Extras) { "$Clone[$($Plan.Extras)]" } else { $Clone }
    if ($Python) { Install-Environment $Plan.Environment $source $Python }
    $shim = "@`"%~dp0$(Split-Path $Plan.Environment -Leaf)\Scripts\traffic-sitemap.exe`" %*`r`n"
    Set-TextFile (Join-Path $Plan.InstallDir 'traffic-sitemap.cmd') $shim -Lasting

    foreach ($folder in $Plan.ConfigDir, $Plan.DataDir) {
        Add-Folder $folder @{ Kind = 'NewPath'; Path = $folder }
    }
    Set-TextFile $Plan.ConfigFile $Plan.ConfigText
    if ($Previewing) {
        foreach ($section in $Plan.Sections) { $section.Lines | ForEach-Object { Write-Host "    $_" } }
    } else {
        Assert-ConfigLoads $Plan.Environment $Plan.ConfigFile
    }
    if ($Plan.Importing) { foreach ($section in $Plan.Sections) { Import-OldLog $Plan $section } }

    Grant-Access $Plan.ConfigDir $ReadAccess
    Grant-Access $Plan.DataDir $ModifyAccess
    foreach ($site in $Plan.Sites) {
        Grant-Access $site.Root $PublishAccess
        if (-not $Plan.Tracing) {
            # IIS makes the folder only with its first log.
            if (-not [IO.Directory]::Exists($site.LogFolder)) {
                Invoke-Change "Create $($site.LogFolder)" @() {
                    [IO.Directory]::CreateDirectory($site.LogFolder)
                }
            }
            Grant-Access $site.LogFolder $ReadAccess
        }
        Enable-Logging $site $Plan.Tracing
    }

    $tasks = Get-TaskDefinition $Plan
    foreach ($name in $BridgeTask, $EmitterTask) {
        Install-Task $name $tasks[$name] (Get-TaskLog $Plan $name)
    }
    if ($Plan.Checking) { Assert-Working $Plan }
    if ($ChangeCount -and -not $Previewing) {
        $Journal.Extras = $Plan.Extras
        $Journal.Tasks = $tasks
        $Journal.ConfigDir = $Plan.ConfigDir
        $Journal.DataDir = $Plan.DataDir
        Complete-Journal
    }
}

function Undo-UnfinishedRun {
    Undo-Journal $Journal.Settled
    if (-not $Previewing -and -not $Journal.Entries -and [IO.File]::Exists($JournalFile)) {
        Remove-Journal
    }
}

function Install-TrafficSitemap([hashtable] $Options) {
    $installDir = Get-FullPath $Options.InstallDir
    Open-Journal $installDir $Options.Preview
    Undo-UnfinishedRun
    $plan = Get-Plan $Options $installDir
    $python = ''
    if (-not [IO.File]::Exists((Get-Program $plan.Environment 'traffic-sitemap'))) {
        $python = Find-Python $Options.Python
    }
    $finished = $false
    try {
        Install-Plan $plan $Options.Clone $python
        $finished = $true
    } finally {
        # Not catch, which Ctrl+C skips. A failure here must not hide the first one.
        if (-not $finished) {
            try { Undo-UnfinishedRun } catch { Write-Warning $_.Exception.Message }
        }
    }
    Remove-OldEnvironment $plan.Environment
    if (-not $ChangeCount) {
        Write-Host 'Nothing to change.'
    } elseif (-not $Previewing) {
        Write-Host "Installed. The settings are in $($plan.ConfigFile)."
    }
}

function Uninstall-TrafficSitemap([string] $InstallDir, [switch] $RemoveData, [switch] $Preview) {
    Open-Journal (Get-FullPath $InstallDir) $Preview
    if (-not [IO.File]::Exists($JournalFile)) {
        throw "Nothing is installed in $InstallDir. Pass the -InstallDir that install-iis.ps1 had."
    }
    Undo-Journal 0
    if ($Journal.DataDir -and $RemoveData) {
        $configFile = Join-Path $Journal.ConfigDir 'config.ini'
        Invoke-Change "Delete $($Journal.DataDir) and $configFile" @() {
            Remove-Tree $configFile
            Remove-Tree $Journal.DataDir
            Remove-EmptyFolder $Journal.ConfigDir
        }
    } elseif ($Journal.DataDir) {
        Write-Host "The settings stay in $($Journal.ConfigDir), and the data in $($Journal.DataDir)."
    }
    Invoke-Change "Delete $JournalFile" @() { Remove-Journal }
}
