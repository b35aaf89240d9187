# The two scheduled tasks. RestartOnFailure does not revive a program that exits, so task.xml
# starts each one every minute unless it is running. Its Priority 4 is normal; the default is lower.
# The task cmdlets do not see this module's error preference, hence each -ErrorAction.

$BridgeTask = 'traffic-sitemap-logpipe'
$EmitterTask = 'traffic-sitemap-run'
$TaskTemplate = [IO.File]::ReadAllText((Join-Path $PSScriptRoot 'task.xml'))

function Get-TaskLog([hashtable] $Plan, [string] $Name) {
    Join-Path $Plan.DataDir "$Name.log"
}

function Format-Task([hashtable] $Plan, [string] $Name, [string] $Program, [string[]] $Arguments) {
    $Arguments += '--config', $Plan.ConfigFile, '--log-file', (Get-TaskLog $Plan $Name)
    $words = $Arguments | ForEach-Object { if ($_ -match '\s') { "`"$_`"" } else { $_ } }
    $values = $Account, (Get-Program $Plan.Environment $Program), ($words -join ' ')
    $TaskTemplate -f @($values | ForEach-Object { [Security.SecurityElement]::Escape($_) })
}

function Find-Task([string] $Name) {
    Get-ScheduledTask -TaskName $Name -TaskPath '\' -ErrorAction SilentlyContinue
}

function Stop-Task([string] $Name) {
    Disable-ScheduledTask -TaskName $Name -ErrorAction Stop | Out-Null
    Stop-ScheduledTask -TaskName $Name -ErrorAction Stop
    # The program's locks must be free before another starts.
    Start-Sleep -Seconds 2
}

function Register-Task([string] $Name, [string] $Xml) {
    Register-ScheduledTask -TaskName $Name -Xml $Xml -Force -ErrorAction Stop | Out-Null
    if ((Find-Task $Name).State -ne 'Disabled') {
        Start-ScheduledTask -TaskName $Name -ErrorAction Stop
    }
}

# Going back may delete the log, so the error quotes it.
function Format-EarlyEnd([string] $Name, [string] $Log) {
    $code = (Get-ScheduledTaskInfo -TaskName $Name -ErrorAction Stop).LastTaskResult
    "The task $Name ended at once, with code $code. See 'If a task ends' in docs/install/iis.md."
    if ([IO.File]::Exists($Log)) { [IO.File]::ReadAllLines($Log) | Select-Object -Last 5 }
}

# An unchanged task is left as it is, even if it was disabled.
function Install-Task([string] $Name, [string] $Xml, [string] $Log) {
    $exists = [bool] (Find-Task $Name)
    if ($exists -and $Journal.Tasks[$Name] -ceq $Xml) { return }
    $undo = @{ Kind = 'Task'; Name = $Name; Lasting = -not $exists; Earlier = '' }
    if ($exists) { $undo.Earlier = Export-ScheduledTask -TaskName $Name -ErrorAction Stop }
    $exec = ([xml] $Xml).Task.Actions.Exec
    $command = "$($exec.Command) $($exec.Arguments)"
    $undoLog = Get-NewChildrenUndo (Split-Path $Log) (Split-Path $Log -Leaf)
    Invoke-Change "Start the task ${Name}: $command" $undoLog, $undo {
        if ($exists) { Stop-Task $Name }
        Register-Task $Name $Xml
        Start-Sleep -Seconds 8
        if ((Find-Task $Name).State -ne 'Running') { throw ((Format-EarlyEnd $Name $Log) -join "`n") }
    }
}

function Undo-Task([hashtable] $Entry) {
    if (Find-Task $Entry.Name) {
        Stop-Task $Entry.Name
        Unregister-ScheduledTask -TaskName $Entry.Name -Confirm:$false -ErrorAction Stop
    }
    if ($Entry.Earlier) {
        Register-Task $Entry.Name $Entry.Earlier
    } elseif ($Entry.Name -eq $BridgeTask) {
        Stop-Trace
    }
}

# A trace outlives its process. The bridge's is named by trace_name, in logpipe/sources/etw.py.
function Stop-Trace {
    foreach ($line in Invoke-Program logman.exe 'query', '-ets') {
        if ($line -match '^traffic-sitemap-[0-9a-f]{8}\b') {
            Invoke-Program logman.exe 'stop', $Matches[0], '-ets' | Out-Null
        }
    }
}
