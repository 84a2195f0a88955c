package redact

import (
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/report"
)

// In these tables a secret stands between ‹ and ›. A row with none is a healthy look-alike.
func withAndWithoutSecrets(row string) (text, masked string) {
	text = strings.NewReplacer("‹", "", "›", "").Replace(row)
	for {
		before, rest, found := strings.Cut(row, "‹")
		if !found {
			return text, row
		}
		_, after, _ := strings.Cut(rest, "›")
		row = before + report.Mask + after
	}
}

func checkRows(t *testing.T, mask func(string) string, rows []string) {
	t.Helper()
	for _, row := range rows {
		text, want := withAndWithoutSecrets(row)
		if got := mask(text); got != want {
			t.Errorf("%s\n gives %s\n  want %s", text, got, want)
		}
		if again := mask(want); again != want {
			t.Errorf("%s\n masked again gives %s", want, again)
		}
	}
}

// generated is the body of a token. Tokens are put together here so that no scanner takes this file for a leak.
const generated = "a1B2c3D4e5F6g7H8i9J0k1L2"

var textRows = []string{
	"postgres://me:‹p@ss›@db:5432/x",
	"redis://:‹s3›@db/0 and amqp://me:‹a/b+c›@mq/",
	"mysql://me:‹it's›@db",
	"https://‹madeup›@git.example/x.git",
	"https://‹" + generated + "›:‹x-oauth-basic›@git.example/x.git",
	"'postgres://me:‹hunt›'...",
	"me:‹hunter2›@tcp(db:3306)/shop",
	"http://db:5432/me@home ssh://git@host/x postgres://me@db http://[::1]:80/a@b http://host?to=me@home",
	"['http://host:80','me@home'] mailto:me@home python:3.12@sha256:ab git@host:me/x.git",

	"https://h/x?api_key=‹abc›&n=1&access_token=‹a,b›&sig=‹" + generated + "›&key=name",
	"host=db password=‹a;b)c› user=me",
	"next=https%3A%2F%2Fh%3Ftoken%3D‹abc› https://api.telegram.org/bot‹12:abc›/send --jwt ‹abc›",
	"<user>me</user><password>‹a b›</password> usage: <password> or <token>",
	"Server=db;Pwd=‹abc›;User Id=me",
	"password= user=me PWD=/home/me max_tokens=5 --token-file=x token=None --credentials /etc/app.json",
	"sh -c 'up --token ‹abc›' && PGPASSWORD=‹x› psql; -Dspring.datasource.password=‹y›",
	`up --password "‹a b›" --no-password next --password-stdin next --token --verbose`,
	"['up', '--password', '‹a b›', '--secret=‹c d›', 'token', 'user']",
	"--basic-auth=me:‹abc› --auth none --key main --key ‹" + generated + "› cache_key=" + generated,

	"{'password': '‹a b›', 'user': 'me', 'apiKey': b'‹c›', 'secret': None, 'pin_password': ‹1234›}",
	`{"password":"‹a\"b›","token":‹123456›,"credentials":{"user":"me","pass":"‹c›"}}`,
	`"{\"password\": \"‹abc›\", \"n\": 1}"`,
	"{'password': ['‹abc›'], 'eos_token': '</s>', 'token_type': 'bearer', 'key': 'abc'}",
	"Login(user='me', password='‹cut sho›'...",
	"db_password: ‹swordfish›\nuser: me",
	"logging in with password: ‹swordfish› as me",
	"x.c:3: check_token: Assertion `n' failed. Token::parse test_token.py::test_password[a] vault-secret:8200",
	"prompt='Password: ', n=1",

	"X-Api-Key: ‹abc›\nAccept: */*",
	"Authorization: token ‹abc› and more",
	"Authorization: ‹Custom abc›",
	`b'GET / HTTP/1.1\r\nAuthorization: Basic ‹bWU6eA==›\r\nCookie: ‹a=1; b=2›\r\nHost: h'`,
	"[('Authorization', '‹Bearer abc›'), (b'cookie', b'‹a=1›'), ('Host', 'h')]",
	"sent Bearer ‹abc123def› as bearer authentication",

	"curl -u me:‹abc› -sSu me:‹def› --user=me:‹ghi› -ume:‹jkl› -u ‹sk1234:› https://h",
	"mysql -uroot -p‹abc› shop; mysql -p shop; mkdir -p dir",
	"sshpass -p ‹abc› ssh -p 2222 host",
	"docker login -u me -p ‹abc›; redis-cli -a ‹def›; docker run -u 1000:1000 -p 80:80; python -u a:b",

	"‹ghp_" + generated + "› ‹AKIA" + "IOSFODNN7EXAMPLE› ‹eyJ" + generated + "." + generated + "›",
	"https://hooks.slack.com/services/‹T0/B0/" + generated + "›",
	"-----BEGIN RSA PRIVATE" + " KEY-----‹\nMIIB\nabcd\n›-----END RSA PRIVATE KEY-----",
	"sk-learn-is-not-a-token-at-all hf_hub_download_with_retries -----BEGIN CERTIFICATE-----\nMIIB",
}

func TestShapesInText(t *testing.T) {
	checkRows(t, func(text string) string { return New().Text(text) }, textRows)
}

func maskSource(masker *Masker, line string) string {
	site := &report.Site{Source: line}
	masker.Mask(site)
	return site.Source
}

func TestShapesInCode(t *testing.T) {
	checkRows(t, func(line string) string { return maskSource(New(), line) }, []string{
		`connect(user="me", password="‹abc›")`,
		`API_TOKEN = b'‹abc›'`,
		`password: str = "‹abc›"`,
		`os.environ["DB_PASSWORD"] = "‹abc›"`,
		`os.getenv("DB_PASSWORD", "‹abc›")`,
		`if password == "‹abc›" or token == "name":`,
		`run("up --token=‹abc›")`,
		`run(["up", "--token", "‹abc›", "--password", password])`,
		`get(url, auth=("‹me›", "‹abc›"), headers={"X-Api-Key": "‹abc›"})`,
		`connect("pg://me:‹abc›@db")  # password=‹abc›`,
		`connect(password=password, token=os.environ["TOKEN"], secret=load("x"))`,
		`def login(password: str, token: Token = None):`,
		`password = input("Password: ") + input("Token: ")`,
		`url = "https://h/?token=" + token + "&n=1"`,
		`connect(f"pg://{user}:{password}@db?token={token}", "password=%s" % password)`,
		`get(headers={"Authorization": f"Bearer {token}"})`,
		`with self.token_lock: product = a[i:j]@b`,
	})
}

func TestShapesInCommands(t *testing.T) {
	const between = " | "
	mask := func(line string) string { return strings.Join(New().Command(strings.Split(line, between)), between) }
	checkRows(t, mask, []string{
		"app | --db-password | ‹a b› | --token=‹a&b=c d› | DB_PASS=‹e f› | -v",
		"app | --password | ‹-x9› | --secret | ‹'quoted› | next",
		"app | --no-password | --port | 1 | token | x | --passes | 3 | --password | --verbose | --token",
		"app | --max-tokens | 4096 | --tokenizer | gpt2 | --key | main | -p | 8080 | --token | ",
		"sh | -c | PGPASSWORD=‹abc› psql --password ‹def› shop",
		"psql | password=‹abc› host=db",
		`app | -H | X-Api-Key: ‹abc› | -H | Authorization: token ‹def› | {"password":"‹ghi›"}`,
		"/usr/bin/curl | -u | me:‹a b› | -H | Cookie: ‹a=1; b=2› | https://h",
		"mysql | -p‹a!b c› | shop",
		"gunicorn: worker [app --api-key ‹abc›]",
	})
}

func TestCommandIsCopied(t *testing.T) {
	words := []string{"app", "--token=abc"}
	if masked := New().Command(words); slices.Equal(masked, words) {
		t.Error(masked, words)
	}
}

func TestSecrecyOfNames(t *testing.T) {
	for want, names := range map[secrecy]string{
		certain:  "password PGPASSWORD db.passwd password_old newPassword2",
		likely:   "API_KEY apiKey x-api-key client_secret_b64 GITHUB_TOKEN AWS_SECRET_ACCESS_KEY MYSQL_PWD SECRET_KEY_BASE",
		possible: "STRIPE_KEY GITHUB_TOKEN_RO auth",
		ordinary: "key passes SSH_AUTH_SOCK TOKENIZERS_PARALLELISM max_tokens PASSWORD_FILE SECRET_NAME OLDPWD author first_pass PATH",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := secrecyOf(name); got != want {
				t.Errorf("%s has the secrecy %d, want %d", name, got, want)
			}
		}
	}
}
