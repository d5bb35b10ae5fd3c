package verify

// The external tests need runner.Spec, and package runner imports this package.
var (
	CheckCredentials = checkCredentials
	CheckIsolation   = checkIsolation
	CheckMounts      = checkMounts
	CheckInterfaces  = checkInterfaces
	CheckProcess     = checkProcess
)
