package redact

import (
	"slices"
	"strings"
)

// Secrecy is how strongly a name says that its value is a secret.
type secrecy int

const (
	ordinary secrecy = iota
	// possible is for names such as STRIPE_KEY, whose value must also look generated.
	possible
	// likely is for names such as "token", whose value may instead be the path of a file.
	likely
	// certain is for passwords.
	certain
)

// covers reports whether a value is a secret, under a name of this secrecy.
func (s secrecy) covers(value string) bool {
	switch {
	case s == ordinary || isBlank(value):
		return false
	case s == certain:
		return true
	case isPath(value):
		return false
	}
	return s == likely || looksGenerated(value)
}

// secrecyOf judges the name of a variable, a key, an option or a header. Its last word counts most: "access_token"
// is a secret, and "token_file" and "max_tokens" are none.
func secrecyOf(name string) secrecy {
	const longestName = 100
	name = name[max(len(name)-longestName, 0):]
	if !hasSecretStem(name) {
		return ordinary
	}
	words := wordsOf(name)
	last := len(words) - 1
	if last < 0 || describesSecret(words[last]) {
		return ordinary
	}
	if last > 0 && isSwitch(words[0]) {
		return ordinary
	}
	found := secrecyOfWord(words, last)
	for i := range last {
		earlier := secrecyOfWord(words, i)
		// "password_old" is still a password, but "token_embedding" is about something else.
		if earlier != certain && words[i] != "secret" {
			earlier = min(earlier, possible)
		}
		found = max(found, earlier)
	}
	return found
}

// secrecyOfSetting is for the environment, options and query strings. There a bare "key" may be a secret, whereas in
// a program it is a dictionary's key.
func secrecyOfSetting(name string) secrecy {
	switch strings.ToLower(strings.TrimLeft(name, "-")) {
	case "key", "sig", "signature", "x-amz-signature", "x-goog-signature":
		return possible
	}
	return secrecyOf(name)
}

// hasSecretStem spares nearly all names being split into words.
func hasSecretStem(name string) bool {
	lower := strings.ToLower(name)
	return containsAny(lower, "pa", "pw", "secret", "token", "key", "auth", "cred", "cookie", "sess", "salt", "webhook",
		"jwt", "otp", "bearer")
}

func secrecyOfWord(words []string, index int) secrecy {
	word := words[index]
	previous := ""
	if index > 0 {
		previous = words[index-1]
	}
	switch {
	case hasAnySuffix(word, "password", "passwords", "passwd", "passphrase", "passcode", "requirepass", "sshpass", "storepass"):
		return certain
	case word == "token" && namesTextToken(previous), word == "pass" && namesAlgorithmPass(previous):
		return ordinary
	case hasAnySuffix(word, "secret", "secrets", "token", "apikey", "secretkey", "accesskey", "privatekey", "authkey"):
		return likely
	case word == "key" || word == "keys":
		return secrecyOfKey(previous)
	}
	switch word {
	case "pass", "pwd", "pw", "credential", "credentials", "creds", "authorization", "cookie", "cookies", "sessionid",
		"jwt", "otp", "bearer":
		return likely
	case "auth", "pat", "salt", "webhook", "tokens":
		return possible
	}
	return ordinary
}

func secrecyOfKey(sort string) secrecy {
	switch sort {
	case "api", "access", "secret", "private", "signing", "license", "encryption", "master", "auth", "account", "subscription":
		return likely
	case "", "cache", "sort", "primary", "foreign", "partition", "routing", "public", "idempotency", "object", "lookup", "hash":
		return ordinary
	}
	return possible
}

// describesSecret is true of the last word of a name that is about a secret, such as "token_file".
func describesSecret(word string) bool {
	switch word {
	case "file", "filename", "path", "dir", "sock", "socket", "name", "names", "id", "ids", "arn", "type", "kind", "field",
		"length", "len", "size", "count", "limit", "ttl", "timeout", "expiry", "lifetime", "at", "env", "var", "stdin", "fd",
		"command", "cmd", "prompt", "helper", "backend", "provider", "manager", "store", "policy", "method", "mode", "class",
		"enabled", "required", "host", "port", "user", "username", "endpoint", "region", "version", "prefix", "error", "py":
		return true
	}
	return false
}

// isSwitch is true of the first word of a name such as "--no-password" or "has_token".
func isSwitch(word string) bool {
	return slices.Contains([]string{"no", "ask", "is", "has", "with", "without", "skip", "max", "min", "num"}, word)
}

// namesTextToken is true of the words after which "token" means a parser's or a language model's.
func namesTextToken(word string) bool {
	return slices.Contains([]string{"eos", "bos", "pad", "unk", "sep", "cls", "mask", "start", "end", "cancel", "cancellation"}, word)
}

// namesAlgorithmPass is true of the words after which "pass" means a step of an algorithm.
func namesAlgorithmPass(word string) bool {
	return slices.Contains([]string{"first", "second", "last", "forward", "backward", "render", "single", "low", "high"}, word)
}

// wordsOf splits "X-Api-Key", "db_pass2" and "accessToken" into words of small letters.
func wordsOf(name string) (words []string) {
	start := 0
	for i := 0; i <= len(name); i++ {
		inWord := i < len(name) && isLetter(name[i])
		atHump := inWord && i > start && isHump(name[i-1], name[i])
		if inWord && !atHump {
			continue
		}
		if i > start {
			words = append(words, strings.ToLower(name[start:i]))
		}
		start = i
		if !inWord {
			start++
		}
	}
	return words
}

func isHump(before, c byte) bool { return isUpper(c) && !isUpper(before) }
