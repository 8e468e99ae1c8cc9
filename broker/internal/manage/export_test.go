package manage

// Routes returns every route as "METHOD /path", for tests that must cover all.
func Routes() []string {
	var all []string
	for _, r := range routes {
		all = append(all, r.method+" "+r.path)
	}
	return all
}
