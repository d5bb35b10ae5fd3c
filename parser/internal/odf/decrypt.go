package odf

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"strings"

	"github.com/klauspost/compress/flate"
	"golang.org/x/crypto/argon2"

	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
	"github.com/glovebox/glovebox/parser/internal/zipfile"
)

// Bounds on the key derivation parameters in the manifest.
const (
	maxPBKDF2Iterations = 10_000_000
	maxArgon2Iterations = 16
	maxArgon2MemoryKiB  = 1 << 20
)

// configureDecryption sets zr.DecryptPart if the manifest lists encrypted parts,
// and verifies the password by decrypting content.xml.
func configureDecryption(doc *document.Document, zr *zipfile.Reader) error {
	encryptionDataByPart := map[string]*xmltree.Node{}
	for entry := range zr.ParseOptionalXML("META-INF/manifest.xml").FindAll("file-entry") {
		if encryptionData := entry.Child("encryption-data"); encryptionData != nil {
			encryptionDataByPart[entry.Attr("full-path")] = encryptionData
		}
	}
	if len(encryptionDataByPart) == 0 {
		return nil
	}
	if doc.Password() == "" {
		return failure.NewPasswordError(doc.Password())
	}
	zr.DecryptPart = func(name string, r io.Reader) (io.Reader, error) {
		if encryptionDataByPart[name] == nil {
			return r, nil
		}
		return openEncryptedPart(doc, r, encryptionDataByPart[name])
	}
	if zr.HasPart("content.xml") {
		return zr.StreamPart("content.xml", func(io.Reader) error { return nil })
	}
	return nil
}

// openEncryptedPart decrypts and inflates the content of r.
func openEncryptedPart(doc *document.Document, r io.Reader, encryptionData *xmltree.Node) (io.Reader, error) {
	ciphertext, err := document.ReadMemberData(r, 0)
	if err != nil {
		return nil, err
	}
	compressed, err := decryptData(ciphertext, encryptionData, doc.Password())
	if err != nil {
		return nil, err
	}
	data, err := document.ReadMemberData(flate.NewReader(bytes.NewReader(compressed)), 0)
	if err != nil {
		return nil, failure.NewPasswordError(doc.Password())
	}
	return bytes.NewReader(data), doc.AddExpandedBytes(uint64(len(data)))
}

// decryptData decrypts data with AES-256 in the GCM or CBC mode that encryptionData specifies.
func decryptData(data []byte, encryptionData *xmltree.Node, password string) ([]byte, error) {
	const checksumPrefixBytes = 1024
	algorithm := encryptionData.Child("algorithm")
	derivation := encryptionData.Child("key-derivation")
	algorithmName := algorithm.Attr("algorithm-name")
	if !strings.Contains(algorithmName, "aes256") || derivation.Attr("salt") == "" {
		return nil, failure.NewUnsupportedCipher("Blowfish or a PGP key")
	}
	key, err := deriveKey(derivation, password)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	// Invalid base64 makes decryption fail, so the decoding error is redundant.
	iv, _ := base64.StdEncoding.DecodeString(algorithm.Attr("initialisation-vector"))
	if strings.HasSuffix(algorithmName, "gcm") {
		gcm, err := cipher.NewGCM(block)
		if err != nil {
			return nil, err
		}
		plaintext, err := gcm.Open(nil, iv, data[len(iv):], nil)
		if err != nil {
			return nil, failure.NewPasswordError(password)
		}
		return plaintext, nil
	}
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(data, data)
	paddingBytes := int(data[len(data)-1])
	plaintext := data[:max(0, len(data)-paddingBytes)]
	checksum := sha256.Sum256(plaintext[:min(len(plaintext), checksumPrefixBytes)])
	if base64.StdEncoding.EncodeToString(checksum[:]) != encryptionData.Attr("checksum") {
		return nil, failure.NewPasswordError(password)
	}
	return plaintext, nil
}

// deriveKey derives the AES key with Argon2id if derivation has Argon2 parameters, and with PBKDF2 otherwise.
func deriveKey(derivation *xmltree.Node, password string) ([]byte, error) {
	const keyBytes = 32
	// Invalid base64 yields a wrong key, which is reported as a wrong password.
	salt, _ := base64.StdEncoding.DecodeString(derivation.Attr("salt"))
	startKey := sha256.Sum256([]byte(password))
	iterationCount := min(derivation.IntAttr("iteration-count", 1), maxPBKDF2Iterations)
	key, err := pbkdf2.Key(sha1.New, string(startKey[:]), salt, iterationCount, keyBytes)
	if argon2Iterations := min(derivation.IntAttr("argon2-iterations", 0), maxArgon2Iterations); argon2Iterations > 0 {
		memoryKiB := max(0, min(derivation.IntAttr("argon2-memory", 0), maxArgon2MemoryKiB))
		laneCount := derivation.IntAttr("argon2-lanes", 1)
		key = argon2.IDKey(startKey[:], salt, uint32(argon2Iterations), uint32(memoryKiB), uint8(laneCount), keyBytes)
	}
	return key, err
}
