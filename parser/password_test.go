package parser_test

import (
	"encoding/base64"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/internal/testutil/docfixture"
	"github.com/glovebox/glovebox/parser/internal/parsertest"
)

const fixturePassword = "password 1"

// Base64 ZIP files with one line of text, created by Info-ZIP and 7-Zip because Go has no writer for either cipher.
const (
	zipCryptoBase64 = "UEsDBBQACQAIAMWoJF7ZvWApGQAAACoAAAAFAAAAYS50eHR5Pt/rU2I3FMWZG0J5BXXPSo8eN6ZDLauXUEsHCNm9" +
		"YCkZAAAAKgAAAFBLAQIeAxQACQAIAMWoJF7ZvWApGQAAACoAAAAFAAAAAAAAAAEAAACkgQAAAABhLnR4dFBLBQYA" +
		"AAAAAQABADMAAABMAAAAAAA="
	zipAESBase64 = "UEsDBDMAAQBjAMaoJF4AAAAANwAAACoAAAAFAAsAYS50eHQBmQcAAgBBRQMIAHlow8uh/0MlhzlmPJqrw2h3H575" +
		"Mgdy2iVo4CFZ6J1tGuVfZiTYxZJ0Ko9OZCmcrcwHKphLtlFQSwECPwMzAAEAYwDGqCReAAAAADcAAAAqAAAABQAv" +
		"AAAAAAAAACCApIEAAAAAYS50eHQKACAAAAAAAAEAGAD/O8Nsj5zdAQAAAAAAAAAAAAAAAAAAAAABmQcAAgBBRQMI" +
		"AFBLBQYAAAAAAQABAGIAAABlAAAAAAA="
)

func TestParse_EncryptedFiles(t *testing.T) {
	for name, data := range map[string][]byte{
		"xlsx":                    docfixture.BuildXLSX(1, excelize.Options{Password: fixturePassword}),
		"ppt":                     docfixture.BuildPPT("Item 0", fixturePassword),
		"doc":                     readTestdata(t, "encrypted.doc"),
		"xls":                     readTestdata(t, "encrypted.xls"),
		"odt with Argon2 and GCM": readTestdata(t, "encrypted.odt"),
		"odt with PBKDF2 and CBC": readTestdata(t, "encrypted-1.2.odt"),
		"ZipCrypto":               testutil.Must(base64.StdEncoding.DecodeString(zipCryptoBase64)),
		"ZIP AES":                 testutil.Must(base64.StdEncoding.DecodeString(zipAESBase64)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			parsertest.ParseWithPassword(data, "").AssertStatus(t, parsewire.Encrypted, "needs a password")
			parsertest.ParseWithPassword(data, "other").AssertStatus(t, parsewire.Encrypted, "password is wrong")
			parsertest.ParseWithPassword(data, fixturePassword).AssertStatus(t, parsewire.OK, "Item 0")
		})
	}
}

func TestParse_UnsupportedCipherReportsEncrypted(t *testing.T) {
	actual := parsertest.ParseWithPassword(readTestdata(t, "encrypted-1.1.odt"), fixturePassword)
	actual.AssertStatus(t, parsewire.Encrypted, "Blowfish")
}
