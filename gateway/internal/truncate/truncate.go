// Package truncate reduces untrusted text and JSON values to a size limit.
package truncate

import "unicode/utf8"

// messageEndBytes is the length that ShortenMessage keeps at each end.
const messageEndBytes = 300

// ShortenMessage removes the middle of a long message, such as one that quotes
// a user's value. The cause of an error is at its start or at its end.
func ShortenMessage(message string) string {
	if len(message) <= 3*messageEndBytes {
		return message
	}
	suffixOffset := len(ShortenString(message, len(message)-messageEndBytes))
	return ShortenString(message, messageEndBytes) + " … " + message[suffixOffset:]
}

// ShortenString returns the longest prefix of at most maxBytes that ends at a rune boundary.
func ShortenString(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	for end := maxBytes; end >= max(0, maxBytes-utf8.UTFMax+1); end-- {
		if utf8.RuneStart(text[end]) {
			return text[:end]
		}
	}
	return text[:maxBytes] // text is not valid UTF-8 here.
}
