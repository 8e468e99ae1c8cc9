// Package dashboard tests the broker's dashboard in real Chromium, against a
// running "harelane up". It needs the build tag peers, and chromium on PATH.
//
// With HARELANE_TEST_SCREENSHOTS set to a folder, it leaves a picture of every
// page there, at desktop and phone width, light and dark.
package dashboard
