#Requires -Version 5.1
#Requires -RunAsAdministrator
<#
.SYNOPSIS
Undoes what install-iis.ps1 changed. See docs/install/iis.md.
.PARAMETER InstallDir
The folder that was given to install-iis.ps1, if any.
.PARAMETER RemoveData
Also deletes config.ini and the data folder.
#>
[CmdletBinding(SupportsShouldProcess, PositionalBinding = $false)]
param(
    [string] $InstallDir = (Join-Path $env:ProgramFiles 'traffic-sitemap'),
    [switch] $RemoveData
)

$ErrorActionPreference = 'Stop'
Import-Module (Join-Path $PSScriptRoot 'iis/TrafficSitemap.psm1') -Force
try {
    $preview = -not $PSCmdlet.ShouldProcess($InstallDir, 'Uninstall traffic-sitemap')
    Uninstall-TrafficSitemap $InstallDir -RemoveData:$RemoveData -Preview:$preview
} catch {
    $Host.UI.WriteErrorLine("Error: $($_.Exception.Message)")
    exit 1
}
exit 0
