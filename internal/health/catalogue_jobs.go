package health

// jobChecks are about the processes on the GPUs.
var jobChecks []Check
