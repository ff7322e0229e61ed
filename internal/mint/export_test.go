package mint

// Remembered returns the names that e has not forgotten, how many lanes it has, and whether it has a timer.
func (e *Engine) Remembered() (names []any, lanes int, hasTimer bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for name := range e.names.Range {
		names = append(names, name)
	}
	return names, len(e.lanes), e.sweeper != nil
}
