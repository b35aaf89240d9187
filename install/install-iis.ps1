#Requires -Version 5.1
#Requires -RunAsAdministrator
<#
.SYNOPSIS
Installs or upgrades traffic-sitemap on IIS, from the clone that holds this script.
.DESCRIPTION
A failure undoes every change, and -WhatIf lists them without making any. See docs/install/iis.md.
.PARAMETER Site
The IIS sites to add to config.ini, by name. On a first install the default is all of them.
.PARAMETER SiteUrl
'NAME=URL': a site's public address. A site whose bindings have no host name needs one.
.PARAMETER ConfigDir
The folder of config.ini. The default is %ProgramData%\traffic-sitemap.
.PARAMETER DataDir
The folder of the ring and the catalog. The default is data, in ConfigDir.
.PARAMETER Python
A python.exe of version 3.11 or later that is installed for all users.
.PARAMETER Extras
Optional parts, such as s3, sftp. The default is those of the last run; 'none' removes them.
.PARAMETER NoCheck
Do not end by sending a request and fetching the index.
.EXAMPLE
.\install\install-iis.ps1 -SiteUrl 'Default Web Site=https://www.example.com' -WriteToRobots
#>
[CmdletBinding(SupportsShouldProcess, PositionalBinding = $false)]
param(
    [string[]] $Site = @(),
    [string[]] $SiteUrl = @(),
    [string] $InstallDir = (Join-Path $env:ProgramFiles 'traffic-sitemap'),
    [string] $ConfigDir,
    [string] $DataDir,
    [string] $Python,
    [string[]] $Extras = @(),
    [switch] $NoCheck,
    [switch] $WriteToRobots,
    [switch] $PingSearchEngines
)

$ErrorActionPreference = 'Stop'
Import-Module (Join-Path $PSScriptRoot 'iis/TrafficSitemap.psm1') -Force
try {
    Install-TrafficSitemap @{
        Clone = Split-Path $PSScriptRoot
        Site = $Site
        SiteUrl = $SiteUrl
        InstallDir = $InstallDir
        ConfigDir = $ConfigDir
        DataDir = $DataDir
        Python = $Python
        Extras = $Extras
        NoCheck = [bool] $NoCheck
        WriteToRobots = [bool] $WriteToRobots
        PingSearchEngines = [bool] $PingSearchEngines
        Preview = -not $PSCmdlet.ShouldProcess($InstallDir, 'Install traffic-sitemap')
    }
} catch {
    $Host.UI.WriteErrorLine("Error: $($_.Exception.Message)")
    exit 1
}
exit 0
