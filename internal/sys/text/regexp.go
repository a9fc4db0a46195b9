package text

import (
	"regexp"
	"sync"
)

// Regexp compiles a package's pattern when it is first used. Most belong to one command, and every process would pay for all.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
