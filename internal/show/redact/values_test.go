package redact

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func maskerOf(environment ...string) *Masker {
	masker := New()
	masker.LearnEnvironment(environment)
	return masker
}

func TestValuesOfTheEnvironment(t *testing.T) {
	masker := maskerOf("API_TOKEN=madeup0001value", "DB_PASSWORD=swordfish", `SMTP_PASS=a'b\c"dé`, "STRIPE_KEY="+generated,
		"DATABASE_URL=postgres://shop:p%40ssw0rd@db/shop", "JAVA_OPTS=-Xmx1g -Dkeystore.password=letmein9",
		"DEPLOY_SECRET=first line\nMIIEvQIBADANBg0123\nlast line", "AWS_SECRET_ACCESS_KEY=/wJalrXUtnFEMI+K7MDENG")
	masker.LearnCommand([]string{"app", "--password", "hunter2"})
	checkRows(t, masker.Text, []string{
		"logging in with ‹madeup0001value›, x‹madeup0001value›y and ‹" + generated + "›",
		`‹swordfish› 'a\n‹swordfish›' but no swordfishes`,
		"‹hunter2› ‹letmein9› ‹/wJalrXUtnFEMI+K7MDENG›",
		"shop at db refused ‹p@ssw0rd› and ‹p%40ssw0rd›",
		`‹a'b\c"dé› '‹a\'b\\c"dé›' b'‹a\'b\\c"d\xc3\xa9›' "‹a'b\\c\"d\u00e9›" ?x=‹a%27b%5Cc%22d%C3%A9›`,
		"in base64: ‹bWFkZXVwMDAwMXZhbHVl›",
		"cut: '‹made›'... ‹swordf›… '‹madeu...lue›' ‹madeup0001v›",
		"job-‹madeup00›",
		"a line of it: ‹MIIEvQIBADANBg0123›",
		"made swords, the first line",
	})
	checkRows(t, func(line string) string { return maskSource(masker, line) }, []string{`swordfish.login("‹swordfish›")`})
}

func TestOrdinarySettingsAreNoSecrets(t *testing.T) {
	environment := []string{
		"TOKEN=1", "KEY=main", "PWD=/home/me/shop", "OLDPWD=/home/me", "SSH_AUTH_SOCK=/tmp/ssh-a1B2c3D4e5/agent.7",
		"TOKENIZERS_PARALLELISM=false", "MAX_TOKENS=1000000", "POSTGRES_PASSWORD=postgres", "SORT_KEY=created_at",
		"GOOGLE_APPLICATION_CREDENTIALS=/etc/shop/key.json", "SECRET_NAME=shop-db", "PROJECT_KEY=my-shop-2024",
		"USE_TOKEN=enabled", "DATABASE_URL=pg://orders:orders@db", "REPO=https://jenkins@git.example", "XAUTHORITY=/run/xauth",
	}
	masker := maskerOf(environment...)
	for _, variable := range environment {
		_, value, _ := strings.Cut(variable, "=")
		if !strings.Contains(value, "://") {
			checkRows(t, masker.Text, []string{"it is " + value})
		}
	}
	checkRows(t, masker.Text, []string{"jenkins reads orders"})
}

func TestNilMaskerShowsAll(t *testing.T) {
	masker := Unless(true)
	masker.LearnEnvironment([]string{"TOKEN=hunter2"})
	masker.LearnCommand([]string{"--token=hunter2"})
	checkRows(t, masker.Text, []string{"--token=hunter2"})
}

// forms have a place for a secret, which they give away by their shape.
var forms = []string{
	"--password %s", "--api-key=%s", "pg://me:%s@db/x", "https://%s@git.example", "https://h/?n=1&token=%s&m=2",
	`{"secret":"%s"}`, "{'password': '%s'}", "Authorization: Bearer %s", "Cookie: id=%s", "curl -u me:%s", "mysql -p%s",
}

func TestNoPlantedSecretSurvives(t *testing.T) {
	noise := rapid.StringOf(rapid.RuneFrom([]rune("abtoken=:/@'\"\\ -*.,(\n")))
	rapid.Check(t, func(t *rapid.T) {
		shaped := rapid.StringMatching(`[A-Z]{3}[0-9][A-Za-z0-9_+.-]{2,40}`).Draw(t, "shaped")
		learnt := rapid.StringMatching(`[A-Z]{3}[0-9][ -)+-~]{2,60}[A-Z]`).Draw(t, "learnt")
		masker := maskerOf("DB_PASSWORD=" + learnt)
		text := strings.Join([]string{
			noise.Draw(t, "before") + rapid.SampledFrom([]string{learnt, strconv.Quote(learnt), learnt[:5] + "…"}).Draw(t, "spelling"),
			fmt.Sprintf(rapid.SampledFrom(forms).Draw(t, "form"), shaped) + " " + noise.Draw(t, "after"),
		}, "\n")
		masked := masker.Text(text)
		if strings.Contains(masked, shaped) || strings.Contains(masked, learnt[:5]) {
			t.Fatalf("%q gives %q", text, masked)
		}
		if again := masker.Text(masked); again != masked {
			t.Fatalf("%q gives %q, and then %q", text, masked, again)
		}
	})
}

func TestEndlessNestingIsMaskedAndNotReread(t *testing.T) {
	if masked := New().Text(strings.Repeat("--key=", 1000)); len(masked) > 200 {
		t.Errorf("%d bytes are left", len(masked))
	}
}

func FuzzMask(f *testing.F) {
	for _, row := range textRows {
		text, _ := withAndWithoutSecrets(row)
		f.Add(text[:len(text)/2], text[len(text)/2:])
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "Zq7Zq7Zq7"
		maskSource(maskerOf("TOKEN="+before, after), before+after)
		if strings.Contains(before+after, "Z") {
			return
		}
		masker := maskerOf("TOKEN=" + secret)
		masked := masker.Text(before + secret + after)
		if again := masker.Text(masked); strings.Contains(masked, secret) || again != masked {
			t.Errorf("%q, and then %q", masked, again)
		}
		if words := New().Command([]string{before, "--password=" + secret, after}); strings.Contains(strings.Join(words, " "), secret) {
			t.Errorf("%q", words)
		}
	})
}

// BenchmarkHostileText has texts that would take quadratic time if a search went back over what it had read.
func BenchmarkHostileText(b *testing.B) {
	for _, unit := range []string{"token=a&", "a://b:c/", "a:", "token='", "aaaaaaa ", "token:token:", "key=x;", "--key=", "auth=('a',", `\`} {
		for _, size := range []int{20_000, 200_000} {
			text := strings.Repeat(unit, size/len(unit))
			masker := maskerOf("TOKEN=" + strings.Repeat("aaaaaaa ", 1000))
			b.Run(fmt.Sprintf("%q/%d", unit, size), func(b *testing.B) {
				for b.Loop() {
					masker.Text(text)
				}
			})
		}
	}
}
