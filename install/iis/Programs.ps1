# Other programs: Python, and the environment that the product runs in.

# No argument may be empty or hold a double quote: 5.1 drops the one and mangles the other.
function Invoke-Program([string] $Path, [string[]] $Arguments, [int[]] $Accept = 0) {
    # Under 'Stop', 5.1 takes any line on a redirected stderr for a failure.
    $ErrorActionPreference = 'Continue'
    $global:LASTEXITCODE = -1
    $lines = @(& $Path @Arguments 2>&1 | ForEach-Object { "$_" })
    if ($Accept -notcontains $global:LASTEXITCODE) {
        throw "$Path ended with code $global:LASTEXITCODE.`n$($lines -join "`n")"
    }
    $lines
}

function Get-PythonCandidate {
    # Python's installer registers itself here, and by default leaves PATH alone.
    $key = 'HKLM:\SOFTWARE\Python\PythonCore\*\InstallPath'
    Get-ItemProperty -Path $key -ErrorAction SilentlyContinue |
        Where-Object { $_.PSObject.Properties['ExecutablePath'] } |
        ForEach-Object { $_.ExecutablePath }
    Get-Command python.exe -CommandType Application -All -ErrorAction SilentlyContinue |
        ForEach-Object { $_.Path }
}

function Find-Python([string] $Given) {
    # An environment runs its base Python, and the account cannot read one in a user's profile.
    $probe = 'import pathlib, sys; sys.exit(sys.version_info < (3, 11) or sys.maxsize < 2**32 ' +
        'or pathlib.Path(sys.base_prefix).is_relative_to(sys.argv[1]))'
    $candidates = if ($Given) { $Given } else { Get-PythonCandidate }
    foreach ($candidate in @($candidates)) {
        try {
            Invoke-Program $candidate '-I', '-c', $probe, (Split-Path $env:PUBLIC) | Out-Null
            return $candidate
        } catch {
            Write-Host "Passed over $candidate"
        }
    }
    throw ('Found no 64-bit Python 3.11 or later outside the user profiles. ' +
        'Install one for all users, or name it with -Python.')
}

# The names as pip takes them. pip only warns of one that it does not know.
function Select-Extras([string[]] $Given) {
    if (-not $Given) { return "$($Journal['Extras'])" }
    $known = 'dask', 'google', 's3', 'sftp'
    $names = @($Given -split '[,\s]+' | Where-Object { $_ -and $_ -ne 'none' })
    foreach ($name in $names | Where-Object { $known -notcontains $_ }) {
        throw "-Extras has '$name'. Choose among $($known -join ', '), or none."
    }
    @($known | Where-Object { $names -contains $_ }) -join ','
}

# An environment cannot be moved, so each version gets its own, named after its source.
function Get-EnvironmentPath([string] $Clone, [string] $InstallDir, [string] $Extras) {
    $files = @(Join-Path $Clone 'pyproject.toml')
    if (-not [IO.File]::Exists($files[0])) { throw "$Clone is not a clone. Run this from one." }
    foreach ($folder in 'logpipe', 'emit', 'conf') {
        $files += [IO.Directory]::GetFiles((Join-Path $Clone $folder), '*', 'AllDirectories')
    }
    $sha = [Security.Cryptography.SHA256]::Create()
    $lines = foreach ($file in $files -notmatch '__pycache__' | Sort-Object) {
        $digest = $sha.ComputeHash([IO.File]::ReadAllBytes($file))
        $file.Substring($Clone.Length) + [Convert]::ToBase64String($digest)
    }
    $digest = $sha.ComputeHash([Text.Encoding]::UTF8.GetBytes(($lines -join "`n") + $Extras))
    Join-Path $InstallDir ('env-' + [BitConverter]::ToString($digest, 0, 5).Replace('-', ''))
}

function Get-Program([string] $Environment, [string] $Name) {
    [IO.Path]::Combine($Environment, 'Scripts', "$Name.exe")
}

function Install-Environment([string] $Environment, [string] $Source, [string] $Python) {
    $undo = @{ Kind = 'Environment'; Path = $Environment; Lasting = $true }
    Invoke-Change "Install $Source in $Environment, with $Python" $undo {
        Invoke-Program $Python '-I', '-m', 'venv', $Environment
        $pip = '-I', '-m', 'pip', 'install', '--quiet', '--no-input', $Source
        Invoke-Program (Get-Program $Environment 'python') $pip
    }
}

function Undo-Environment([hashtable] $Entry) {
    Remove-Tree $Entry.Path
}

# The new version is running by now, so an old one that is still in use is no reason to go back.
function Remove-OldEnvironment([string] $Current) {
    foreach ($old in @(Find-Entry 'Environment' | Where-Object { $_.Path -ne $Current })) {
        try {
            Invoke-Change "Remove $($old.Path)" @() {
                Remove-Tree $old.Path
                $old.Lasting = $false
                Complete-Journal
            }
        } catch {
            Write-Warning "$($old.Path) stays until the next run: $($_.Exception.Message)"
        }
    }
}

function Assert-ConfigLoads([string] $Environment, [string] $ConfigFile) {
    $check = 'import pathlib, sys; from logpipe.settings.load import load_settings; ' +
        'from logpipe.settings.sources import Options; ' +
        'sys.excepthook = lambda kind, error, trace: print(error); ' +
        'load_settings(Options(pathlib.Path(sys.argv[1])))'
    Invoke-Program (Get-Program $Environment 'python') '-I', '-c', $check, $ConfigFile | Out-Null
}
