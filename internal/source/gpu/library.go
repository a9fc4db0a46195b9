package gpu

// Library returns the NVML that is loaded, or else the first that would be tried. It is a bare name if the loader searches for it.
func (s *Source) Library() string {
	if p := s.current.Load().serving; p != nil && p.hello.Library != "" {
		return p.hello.Library
	}
	return s.options.libraries()[0]
}
