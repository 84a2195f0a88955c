package redact

import (
	"slices"
	"strings"
)

// A program takes a secret after options whose names do not say so.
type program struct {
	// passwords are the options that a password follows, and logins those that "user:password" follows.
	passwords, logins []string
	// attached is set if a password must touch its option, as the next word is something else.
	attached bool
}

func programNamed(name string) *program {
	switch name {
	case "curl":
		return &program{passwords: []string{"-b", "--oauth2-bearer"}, logins: []string{"-u", "-U", "--user", "--proxy-user"}}
	case "http", "https":
		return &program{logins: []string{"-a"}}
	case "mysql", "mysqldump", "mysqladmin", "mysqlimport", "mysqlcheck", "mariadb", "mariadb-dump":
		return &program{passwords: []string{"-p"}, attached: true}
	case "sshpass", "login", "mongo", "mongosh", "mongodump", "mongorestore", "twine":
		return &program{passwords: []string{"-p"}}
	case "redis-cli", "valkey-cli":
		return &program{passwords: []string{"-a"}}
	case "sqlcmd", "mosquitto_pub", "mosquitto_sub", "ipmitool":
		return &program{passwords: []string{"-P"}}
	case "ldapsearch", "ldapmodify", "ldapadd":
		return &program{passwords: []string{"-w"}}
	}
	return nil
}

// scanProgramOption reports whether the name from start to end is an option after which the current program takes a
// secret, and masks that secret.
func (s *scanner) scanProgramOption(start, end int) bool {
	if s.program == nil || s.text[start] != '-' || end-start < len("-p") {
		return false
	}
	option := s.text[start:end]
	if option[1] != '-' {
		option = option[:len("-p")]
		// Of curl's short options, the last in a group takes the value.
		last := "-" + s.text[end-1:end]
		isGroup := consistsOf(s.text[start+1:end], isLetter) && s.byteAt(end) != ':'
		if isGroup && slices.Contains(s.program.logins, last) {
			option = last
			start = end - len(last)
		}
	}
	isLogin := slices.Contains(s.program.logins, option)
	if !isLogin && !slices.Contains(s.program.passwords, option) {
		return false
	}
	at := start + len(option)
	next, isApart := s.nextArgument(at)
	switch {
	case isApart && s.program.attached:
		return true
	case isApart:
		at = next
	case s.byteAt(at) == '=':
		at++
	}
	value := s.argumentAt(at, start)
	if isLogin {
		value.start = s.passwordOfLogin(value)
	} else {
		// The program that sshpass runs has a "-p" of its own.
		s.program = &program{logins: s.program.logins}
	}
	if !isBlank(s.text[value.start:value.end]) {
		s.add(value.start, value.end)
	}
	return true
}

// passwordOfLogin returns where the secret begins in "user:password", or in "token:".
func (s *scanner) passwordOfLogin(login span) int {
	user, password, found := strings.Cut(s.text[login.start:login.end], ":")
	if found && password == "" && !isPlain(user) {
		return login.start
	}
	return login.end - len(password)
}
