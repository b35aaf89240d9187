# The last step: a request must reach the ring, and the index must be served.
# A task that is Running proves neither: the bridge keeps running when its trace has ended.

function Assert-Working([hashtable] $Plan) {
    $what = 'Check that visits are counted, and that the sitemap index is served'
    if ($Previewing) { return Write-Host "What if: $what" }
    if ((Find-Task $BridgeTask).State -eq 'Disabled') {
        return Write-Warning "Nothing was checked, since the task $BridgeTask is disabled."
    }
    Write-Host $what
    $proof = '-I', '-m', 'emit.tools.doctor.end_to_end', $Plan.ConfigFile, (Get-TaskLog $Plan $BridgeTask)
    $said = @(Invoke-Program (Get-Program $Plan.Environment 'python') $proof -Accept 0, 1)
    if ($global:LASTEXITCODE) { throw "The check failed (-NoCheck skips it).`n$($said -join "`n")" }
    $said | Write-Host
}
