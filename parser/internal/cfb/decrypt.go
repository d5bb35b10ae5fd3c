package cfb

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/rc4"
	"crypto/sha1"
	"encoding/binary"
	"slices"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"

	"github.com/glovebox/glovebox/parser/internal/binread"
	"github.com/glovebox/glovebox/parser/internal/failure"
)

// defaultExcelPassword encrypts a workbook that is only write-protected. Excel tries it without prompting.
const defaultExcelPassword = "VelvetSweatshop"

// DecryptPackage returns the OOXML package in the EncryptedPackage stream of root, the root storage of data.
func DecryptPackage(data []byte, root *Storage, password string) ([]byte, error) {
	if !root.HasStream("EncryptionInfo") {
		return nil, failure.NewUnsupportedCipher("rights management")
	}
	var plaintext []byte
	// With a wrong password, Decrypt returns random bytes, returns an error or panics.
	_ = failure.CatchPanic(func() (err error) {
		plaintext, err = excelize.Decrypt(data, &excelize.Options{Password: cmp.Or(password, defaultExcelPassword)})
		return err
	})
	if !bytes.HasPrefix(plaintext, []byte("PK\x03\x04")) {
		return nil, failure.NewPasswordError(password)
	}
	return plaintext, nil
}

// exportKeyBytes is the length of a 40-bit RC4 key.
const exportKeyBytes = 5

// rc4Cipher decrypts the binary Office formats, which derive a separate RC4 key for each block.
type rc4Cipher struct {
	computeHash func(parts ...[]byte) []byte
	baseKey     []byte
	keyBytes    int
}

// newRC4Cipher parses an RC4 CryptoAPI or RC4 encryption header ([MS-OFFCRYPTO] 2.3.5 and 2.3.6),
// and returns a password error if password does not match its verifier.
func newRC4Cipher(header []byte, password string) (*rc4Cipher, error) {
	const saltBytes, verifierBytes = 16, 16
	var passwordUTF16 []byte
	for _, unit := range utf16.Encode([]rune(password)) {
		passwordUTF16 = binary.LittleEndian.AppendUint16(passwordUTF16, unit)
	}
	var c rc4Cipher
	var verifierAndHash []byte
	if minorVersion := binread.Uint16(header, 2); minorVersion == 1 {
		verifierAndHash = slices.Clone(header[20:52])
		saltedHash := slices.Concat(computeMD5(passwordUTF16)[:exportKeyBytes], header[4:20])
		c.computeHash = computeMD5
		c.baseKey = computeMD5(bytes.Repeat(saltedHash, 16))[:exportKeyBytes]
		c.keyBytes = md5.Size
	} else {
		verifierFields := header[12+binread.Uint32(header, 8)+4:]
		verifierAndHash = slices.Concat(verifierFields[saltBytes:32], verifierFields[36:56])
		c.computeHash = computeSHA1
		c.baseKey = computeSHA1(verifierFields[:saltBytes], passwordUTF16)
		c.keyBytes = max(binread.Uint32(header, 28)/8, exportKeyBytes)
	}
	c.decryptBlock(0, verifierAndHash)
	if !bytes.Equal(c.computeHash(verifierAndHash[:verifierBytes]), verifierAndHash[verifierBytes:]) {
		return nil, failure.NewPasswordError(password)
	}
	return &c, nil
}

func computeMD5(parts ...[]byte) []byte {
	digest := md5.Sum(slices.Concat(parts...))
	return digest[:]
}

func computeSHA1(parts ...[]byte) []byte {
	digest := sha1.Sum(slices.Concat(parts...))
	return digest[:]
}

// decryptBlock decrypts block in place with the key for blockNumber.
func (c *rc4Cipher) decryptBlock(blockNumber int, block []byte) {
	key := c.computeHash(c.baseKey, binary.LittleEndian.AppendUint32(nil, uint32(blockNumber)))[:c.keyBytes]
	if c.keyBytes == exportKeyBytes {
		key = slices.Concat(key, make([]byte, md5.Size-exportKeyBytes))
	}
	keystream, _ := rc4.NewCipher(key) // The key length is always valid for RC4.
	keystream.XORKeyStream(block, block)
}

// decryptStream returns a decrypted copy of data, which consists of blocks of blockBytes.
func (c *rc4Cipher) decryptStream(data []byte, blockBytes int) []byte {
	plaintext := slices.Clone(data)
	for start := 0; start < len(plaintext); start += blockBytes {
		c.decryptBlock(start/blockBytes, plaintext[start:min(start+blockBytes, len(plaintext))])
	}
	return plaintext
}
