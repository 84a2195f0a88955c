package sample

// Watch reads a thread's Python frames between two of the kernel's samples, to learn which of the frames are steady.
// It counts no sample.
func (s *Sampler) Watch(tid int) {
	if t := s.threads.byID[tid]; t != nil {
		s.guarded(func() { s.tracker.Watch(t.Sampled) })
	}
}
