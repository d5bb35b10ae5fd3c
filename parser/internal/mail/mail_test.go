package mail_test

import (
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/internal/testutil/docfixture"
	"github.com/glovebox/glovebox/parser/internal/parsertest"
)

const encodedSubjectHeader = "From: a@example.com\nSubject: =?gb2312?B?1tDOxA==?=\n"

func TestEnvelope_SameForEMLAndMSG(t *testing.T) {
	const expectedPrefix = "# Order\n\n- **From:** Salés <sales@example.com>\n- **To:** orders@example.com\n" +
		"- **Date:** 2024-01-31T"
	parsertest.Parse(docfixture.BuildEML("a", []byte("b"))).AssertStatus(t, parsewire.OK, expectedPrefix+"09:30:00+01:00")
	parsertest.Parse(docfixture.BuildMSG("a", []byte("b"))).AssertStatus(t, parsewire.OK, expectedPrefix+"08:30:00Z")
}

func TestEML_MixedLineEndings(t *testing.T) {
	source := string(docfixture.BuildEML("notes.txt", []byte("attached")))
	expected := strings.TrimSuffix(parsertest.Parse(source).Text, "\n")
	for replacementCount := range strings.Count(source, "\r\n") {
		parsertest.Parse(strings.Replace(source, "\r\n", "\n", replacementCount)).AssertText(t, expected)
	}
}

func TestEML_TruncatedMessageKeepsTextAndWarnsOnce(t *testing.T) {
	actual := parsertest.Parse("From: a@example.com\nSubject: Cut\nContent-Type: multipart/mixed; boundary=m\n\n" +
		"--m\nContent-Type: multipart/alternative; boundary=a\n\n--a\nContent-Type: text/plain\n\nthe first half")
	actual.AssertStatus(t, parsewire.OK, "the first half")
	testutil.AssertEqual(t, actual.Incomplete, true)
	testutil.AssertEqual(t, actual.Warnings, []string{"the message is truncated or malformed"})
}

func TestEML_MultipartBody(t *testing.T) {
	actual := parsertest.Parse(encodedSubjectHeader + "Content-Type: multipart/mixed; boundary=m\n\n" +
		"--m\nContent-Type: multipart/alternative; boundary=a\n\n" +
		"--a\nContent-Type: text/plain\n\nplain version\n" +
		"--a\nContent-Type: text/html; charset=windows-1252\nContent-Transfer-Encoding: quoted-printable\n\n" +
		"<b>5 =80</b>\n--a--\n" +
		"--m\nContent-Type: text/plain; charset=iso-2022-jp\n\n\x1B$B$3$s\x1B(B\n" +
		"--m\nContent-Type: text/plain\nContent-Disposition: attachment; filename=two words.txt\n\nloose\n" +
		"--m\nContent-Type: message/rfc822\n\nSubject: Inner\n\nforwarded\n--m--\n")
	actual.AssertStatus(t, parsewire.OK,
		"# 中文", "**5 €**\n\nこん", "## Attachment: two words.txt\n\nloose", "### Inner", "forwarded")
	if strings.Contains(actual.Text, "plain version") {
		t.Errorf("expected only the HTML alternative, got:\n%s", actual.Text)
	}
}

func TestMbox_SplitsMessages(t *testing.T) {
	const messageStart = "From a@example.com Wed Jan 31 09:30:00 2024\n" + encodedSubjectHeader
	actual := parsertest.Parse(messageStart + "\nfirst\n\n" + messageStart + "\nsecond\n")
	actual.AssertStatus(t, parsewire.OK, "first\n\n## Message: 2", "second")
}
