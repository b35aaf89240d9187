# Reading IIS, through Microsoft.Web.Administration: it comes with every IIS, and commits at once
# all the changes made to one manager.

function Get-IisFile([string] $Relative) {
    Join-Path $env:SystemRoot "System32/inetsrv/$Relative"
}

# A manager keeps what it has read, so each job gets a new one.
function Use-Server([scriptblock] $Job) {
    if (-not [Environment]::Is64BitProcess) { throw 'Run this in 64-bit Windows PowerShell.' }
    if ($PSVersionTable.PSEdition -eq 'Core' -and $env:OS -eq 'Windows_NT') {
        throw "IIS's library is made for Windows PowerShell 5.1. Run this in powershell.exe, not pwsh."
    }
    $library = Get-IisFile 'Microsoft.Web.Administration.dll'
    if (-not [IO.File]::Exists($library)) { throw "$library is missing. Install IIS first." }
    Add-Type -LiteralPath $library
    $server = New-Object Microsoft.Web.Administration.ServerManager
    try { & $Job $server } finally { $server.Dispose() }
}

function Test-Tracing {
    $iis = Get-ItemProperty -Path 'HKLM:\SOFTWARE\Microsoft\InetStp'
    [version] "$($iis.MajorVersion).$($iis.MinorVersion)" -ge [version] '8.5'
}

function Expand-IisPath([string] $Path) {
    Get-FullPath ([Environment]::ExpandEnvironmentVariables($Path))
}

function Get-WebBindingList($Site) {
    foreach ($binding in $Site.Bindings) {
        if ($binding.Protocol -notin 'http', 'https') { continue }
        if ($binding.BindingInformation -match '^(.*):(\d+):([^:]*)$') {
            @{
                Scheme = $binding.Protocol.ToLowerInvariant()
                Address = $Matches[1]
                Port = [int] $Matches[2]
                HostName = $Matches[3].ToLowerInvariant()
            }
        }
    }
}

# An ASP.NET Core site's path is its content root, of which only wwwroot is served.
function Get-WebRoot([string] $Root) {
    $file = [IO.Path]::Combine($Root, 'web.config')
    if (-not [IO.File]::Exists($file)) { return $Root }
    try { $config = [xml] [IO.File]::ReadAllText($file) } catch { return $Root }
    # A <location> with a path is about an application below the site.
    $here = "not(ancestor::location[@path and @path != '' and @path != '.'])"
    if ($config.SelectSingleNode("//aspNetCore[$here]")) { Join-Path $Root 'wwwroot' } else { $Root }
}

function Get-SiteList {
    Use-Server {
        param($server)
        $log = $server.GetApplicationHostConfiguration().GetSection('system.applicationHost/log')
        if ([int] $log.GetAttributeValue('centralLogFileMode') -ne 0) {
            throw "IIS keeps one log for the server. Under Logging, choose one log file per site."
        }
        foreach ($site in $server.Sites) {
            $bindings = @(Get-WebBindingList $site)
            if (-not $bindings) { continue }
            $root = Expand-IisPath $site.Applications['/'].VirtualDirectories['/'].PhysicalPath
            @{
                Name = $site.Name
                Id = $site.Id
                Bindings = $bindings
                Folder = $root
                Root = Get-WebRoot $root
                LogsW3C = $site.LogFile.Enabled -and "$($site.LogFile.LogFormat)" -eq 'W3C'
                LogFolder = Join-Path (Expand-IisPath $site.LogFile.Directory) "W3SVC$($site.Id)"
            }
        }
    }
}
