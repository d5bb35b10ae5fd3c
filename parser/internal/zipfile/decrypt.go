package zipfile

import (
	"archive/zip"
	"bytes"
	"crypto/aes"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha1"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/glovebox/glovebox/parser/internal/binread"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
)

const aesExtraFieldID = 0x9901

// openEncryptedFile decrypts a ZipCrypto or WinZip AES entry. archive/zip implements neither cipher.
func openEncryptedFile(file *zip.File, password string) (io.ReadCloser, error) {
	if file.Flags&flagStrongEncryption != 0 {
		return nil, failure.NewUnsupportedCipher("PKWARE strong encryption")
	}
	if password == "" {
		return nil, failure.NewPasswordError(password)
	}
	raw, err := file.OpenRaw()
	if err != nil {
		return nil, err
	}
	ciphertext, err := io.ReadAll(raw)
	if err != nil {
		return nil, err
	}
	var compressed []byte
	method := file.Method
	if method == methodAES {
		extraField := file.Extra
		for binread.Uint16(extraField, 0) != aesExtraFieldID {
			extraField = extraField[4+binread.Uint16(extraField, 2):]
		}
		method = binary.LittleEndian.Uint16(extraField[9:])
		keyBytes := 8 + 8*int(extraField[8])
		compressed = decryptAES(ciphertext, password, keyBytes)
	} else {
		compressed = decryptZipCrypto(ciphertext, password)
	}
	r := newDecompressor(method, bytes.NewReader(compressed))
	if r == nil {
		return nil, newUnsupportedMethodError(method)
	}
	maxBytes := int64(min(file.UncompressedSize64, document.MaxExpandedBytes))
	data, err := document.ReadMemberData(io.LimitReader(r, maxBytes), 0)
	if compressed == nil || err != nil || file.Method != methodAES && crc32.ChecksumIEEE(data) != file.CRC32 {
		return nil, failure.NewPasswordError(password)
	}
	return io.NopCloser(bytes.NewReader(data)), nil
}

// decryptAES decrypts a WinZip AES entry in place. It returns nil if the MAC does not match, as for a wrong password.
func decryptAES(data []byte, password string, keyBytes int) []byte {
	const (
		verifierBytes  = 2
		macBytes       = 10
		iterationCount = 1_000
	)
	salt := data[:keyBytes/2]
	payload := data[keyBytes/2+verifierBytes : len(data)-macBytes]
	storedMAC := data[len(data)-macBytes:]
	keys, err := pbkdf2.Key(sha1.New, password, salt, iterationCount, 2*keyBytes)
	if err != nil {
		return nil
	}
	mac := hmac.New(sha1.New, keys[keyBytes:])
	mac.Write(payload)
	block, err := aes.NewCipher(keys[:keyBytes])
	if err != nil || !hmac.Equal(mac.Sum(nil)[:macBytes], storedMAC) {
		return nil
	}
	// cipher.NewCTR cannot be used, because this counter is little-endian.
	var counter, keystream [aes.BlockSize]byte
	for i := range payload {
		if i%aes.BlockSize == 0 {
			binary.LittleEndian.PutUint64(counter[:], binary.LittleEndian.Uint64(counter[:])+1)
			block.Encrypt(keystream[:], counter[:])
		}
		payload[i] ^= keystream[i%aes.BlockSize]
	}
	return payload
}

// decryptZipCrypto decrypts data in place with the traditional PKWARE cipher, and strips the encryption header.
func decryptZipCrypto(data []byte, password string) []byte {
	const headerBytes = 12
	keys := [3]uint32{0x12345678, 0x23456789, 0x34567890}
	updateKeys := func(b byte) {
		keys[0] = crc32.IEEETable[(keys[0]^uint32(b))&0xFF] ^ keys[0]>>8
		keys[1] = (keys[1]+keys[0]&0xFF)*134775813 + 1
		keys[2] = crc32.IEEETable[(keys[2]^keys[1]>>24)&0xFF] ^ keys[2]>>8
	}
	for _, b := range []byte(password) {
		updateKeys(b)
	}
	for i := range data {
		seed := keys[2] | 2
		data[i] ^= byte(seed * (seed ^ 1) >> 8 & 0xFF)
		updateKeys(data[i])
	}
	return data[headerBytes:]
}
