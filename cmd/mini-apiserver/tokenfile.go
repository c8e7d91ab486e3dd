package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	authenticationv1 "k8s.io/api/authentication/v1"
)

// readTokenFile reads kube-apiserver's --token-auth-file. Its errors name a line only by number, since it holds a secret.
//
// k8s.io/apiserver's tokenfile package is not used: it keeps a byte order mark and spaces as part of tokens and names,
// gives a repeated token to its last user, and drops a fifth column, all without an error.
func readTokenFile(path string) (map[string]authenticationv1.UserInfo, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(encoding.UTF8Validator), string(data))
	if err != nil {
		return nil, err
	}
	users := map[string]authenticationv1.UserInfo{}
	firstLine := map[string]int{}
	for i, line := range regexp.MustCompile(`\r\n?|\n`).Split(text, -1) {
		line = strings.TrimSpace(line)
		if strings.Trim(line, ", \t") == "" { // a spreadsheet saves an empty row as commas
			continue
		}
		token, user, err := parseTokenLine(line)
		if err != nil {
			return nil, fmt.Errorf("line %d %w", i+1, err)
		}
		if earlier, repeated := users[token]; !repeated {
			users[token] = user
			firstLine[token] = i + 1
		} else if !reflect.DeepEqual(earlier, user) {
			return nil, fmt.Errorf("line %d repeats the token of line %d", i+1, firstLine[token])
		}
	}
	return users, nil
}

func parseTokenLine(line string) (token string, user authenticationv1.UserInfo, err error) {
	if strings.HasPrefix(line, "#") { // read as a token, a line that was commented out would still let its user in
		return "", user, errors.New("begins with #, but the file has no comments: delete the line, or quote the token")
	}
	reader := csv.NewReader(strings.NewReader(line))
	reader.TrimLeadingSpace = true
	fields, err := reader.Read()
	if err != nil {
		return "", user, fmt.Errorf("is not CSV: %w", errors.Unwrap(err)) // without the reader's own line number
	}
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	if len(fields) < 3 || fields[0] == "" || fields[1] == "" {
		return "", user, errors.New("needs a token, a user name and a UID, with commas between them")
	}
	user = authenticationv1.UserInfo{Username: fields[1], UID: fields[2]}
	if len(fields) == 3 {
		return fields[0], user, nil
	}
	if strings.Join(fields[4:], "") != "" {
		return "", user, errors.New(`has more than four columns: put the groups in quotes, as "group1,group2"`)
	}
	for group := range strings.SplitSeq(fields[3], ",") {
		if group = strings.TrimSpace(group); group != "" {
			user.Groups = append(user.Groups, group)
		}
	}
	return fields[0], user, nil
}
