# From sites and bindings to the text of config.ini. Nothing here changes the machine.

function Get-Authority([string] $Scheme, [string] $HostName, [int] $Port) {
    if ($Port -eq @{ http = 80; https = 443 }[$Scheme]) { $HostName } else { "${HostName}:$Port" }
}

function Get-BindingUrl([hashtable] $Binding, [string] $HostName) {
    "$($Binding.Scheme)://$(Get-Authority $Binding.Scheme $HostName $Binding.Port)"
}

function ConvertFrom-SiteUrl([string[]] $Pairs) {
    $urls = @{}
    foreach ($pair in $Pairs) {
        if ($pair -notmatch '^(.+?)\s*=\s*(https?://[^/?#@\s]+)/?$' -or -not ($Matches[2] -as [uri])) {
            throw "-SiteUrl '$pair' is not NAME=URL. Write 'My Site=https://www.example.com'."
        }
        $urls[$Matches[1]] = $Matches[2]
    }
    $urls
}

# HTTPS first, since HTTP often only redirects; then the usual ports; then the order in IIS.
function Select-Binding([hashtable[]] $Bindings) {
    foreach ($scheme in 'https', 'http') {
        $own = @($Bindings | Where-Object { $_.Scheme -eq $scheme })
        $ranked = @($own | Where-Object { $_.Port -in 80, 443 }) + $own
        if ($ranked) { return $ranked[0] }
    }
}

function Get-Origin([hashtable] $Site, [string] $HostName) {
    $serving = @($Site.Bindings | Where-Object { -not $_.HostName -or $HostName -like $_.HostName })
    if (-not $serving) { return '' }
    $binding = Select-Binding $serving
    # A binding to one address does not answer on loopback, where another site might.
    $address = if ($binding.Address -in '*', '', '0.0.0.0') { '127.0.0.1' } else { $binding.Address }
    Get-BindingUrl $binding $address
}

function Test-IniValue([string] $Text) {
    $Text -notmatch '\s[#;]'
}

function Get-Obstacle([hashtable] $Site) {
    if (-not $Site.LogsW3C) { return 'it keeps no W3C log. Switch that on under Logging' }
    if ($Site.Root.StartsWith('\\')) { return 'LOCAL SERVICE cannot write to its network folder' }
    if (-not [IO.Directory]::Exists($Site.Root)) { return "its folder $($Site.Root) is missing" }
    if (-not (Test-IniValue $Site.Root)) { return "config.ini cannot hold its folder's ' #' or ' ;'" }
}

# The site's section, or an Obstacle. $Others are the sections that it must not clash with.
function Get-Section([hashtable] $Site, [string] $Url, [hashtable[]] $Others) {
    $obstacle = Get-Obstacle $Site
    if ($obstacle) { return @{ Obstacle = $obstacle } }
    $named = @($Site.Bindings | Where-Object { $_.HostName -match '^[^*]+$' })
    if (-not $Url) {
        if (-not $named) {
            $remedy = "Pass -SiteUrl '$($Site.Name)=https://www.example.com'"
            return @{ Obstacle = "no binding has a host name. $remedy" }
        }
        $main = Select-Binding $named
        $Url = Get-BindingUrl $main $main.HostName
    }
    $address = [uri] $Url
    $aliases = @($named | Where-Object { $_.HostName -ne $address.Host } |
        ForEach-Object { Get-Authority $_.Scheme $_.HostName $_.Port } | Select-Object -Unique)
    $hosts = @($address.Authority) + $aliases
    $lines = @(
        "[$($Site.Id) $($Site.Name -replace '[][#;]', '_')]"
        "SiteUrl=$Url"
        "Aliases=$(($aliases + "W3SVC$($Site.Id)") -join ', ')"
        "wwwroot=$($Site.Root)"
        "Origin=$(Get-Origin $Site $address.Host)"
    )
    foreach ($other in $Others) {
        if ($hosts | Where-Object { $other.Hosts -contains $_ }) {
            return @{ Obstacle = "it shares a host name with '$($other.Site.Name)'" }
        }
    }
    if ($Others | Where-Object { $_.Site.Root -eq $Site.Root }) {
        $lines += "SitemapName=trafficbasedsspsitemap$($Site.Id)"
    }
    @{ Obstacle = ''; Site = $Site; Url = $Url; Hosts = $hosts; Lines = $lines }
}

# The alias W3SVC<id> is what ties a section to its site, whatever else has been edited.
function Test-Configured([hashtable] $Site, [string] $Text) {
    $Text -match "(?m)^\s*Aliases\s*[=:][^#;\n]*\bW3SVC$($Site.Id)\b"
}

function Get-ConfiguredDataDir([string] $Text) {
    if ($Text -match '(?m)^\s*DataDir\s*[=:][ \t]*"?(\S.*?)"?(\s+[#;].*)?\s*$') { $Matches[1] }
}

# An existing config.ini gains only the sites that are asked for by name.
function Get-NewSection([hashtable[]] $Sites, [hashtable] $Options, [string] $Text) {
    $urls = ConvertFrom-SiteUrl $Options.SiteUrl
    $asked = @($Options.Site) + @($urls.Keys)
    $known = @($Sites | ForEach-Object { $_.Name })
    foreach ($name in $asked) {
        if ($known -notcontains $name) {
            throw "IIS has no site '$name'. It has: $($known -join ', ')."
        }
    }
    $sections = @()
    foreach ($site in $Sites) {
        if (Test-Configured $site $Text) { continue }
        if ($asked -notcontains $site.Name -and ($Text -or $Options.Site)) { continue }
        $section = Get-Section $site $urls[$site.Name] $sections
        if (-not $section.Obstacle) {
            $sections += $section
        } elseif ($asked -contains $site.Name) {
            throw "Cannot add '$($site.Name)': $($section.Obstacle)."
        } else {
            Write-Warning "Skipped '$($site.Name)': $($section.Obstacle)."
        }
    }
    $sections
}

function Format-Config([string] $Text, [hashtable[]] $Sections, [hashtable] $Options, [string] $DataDir) {
    if (-not $Text) {
        $Text = @(
            '# The settings are described in docs/reference/settings.md.'
            '[DEFAULT]'
            "DataDir=$DataDir"
            "WriteToRobots=$([int] $Options.WriteToRobots)"
            "PingSearchEngines=$([int] $Options.PingSearchEngines)"
            ''
        ) -join "`r`n"
    }
    foreach ($section in $Sections) { $Text += (@('') + $section.Lines + '') -join "`r`n" }
    $Text
}
