package health

// fabricChecks are about how a port is set up and cabled.
var fabricChecks []Check
