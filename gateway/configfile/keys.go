package configfile

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/internal/yamlfile"
)

// loadTLSConfig returns nil if neither certPath nor keyPath is set.
func (c *converter) loadTLSConfig(certPath, keyPath yamlfile.Scalar) *tls.Config {
	if !certPath.IsSet() && !keyPath.IsSet() {
		return nil
	}
	if !certPath.IsSet() || !keyPath.IsSet() {
		c.recordError(cmp.Or(certPath, keyPath), errors.New("tls requires both cert and key"))
		return nil
	}
	certificate, err := tls.LoadX509KeyPair(c.resolvePath(certPath), c.resolvePath(keyPath))
	c.recordError(certPath, err)
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
}

// buildVerifier returns nil if section is empty.
func (c *converter) buildVerifier(ctx context.Context, section jwtSection) gateway.Verifier {
	if section == (jwtSection{}) {
		return nil
	}
	jwt := gateway.JWT{
		Issuer:      section.Issuer.Text,
		Audience:    section.Audience.Text,
		KeysURL:     section.KeysURL.Text,
		Tenant:      section.Tenant.Text,
		UserClaim:   section.UserClaim.Text,
		TenantClaim: section.TenantClaim.Text,
		RolesClaim:  section.RolesClaim.Text,
		TasksClaim:  section.TasksClaim.Text,
	}
	if section.KeyFile.IsSet() {
		if err := loadPublicKeys(&jwt, c.resolvePath(section.KeyFile)); err != nil {
			c.recordError(section.KeyFile, err)
			return nil
		}
	}
	verifier, err := jwt.Verifier(ctx)
	if err != nil {
		firstSetValue := cmp.Or(section.KeysURL, section.Issuer, section.Audience, section.KeyFile, section.Tenant)
		c.recordError(firstSetValue, fmt.Errorf("jwt: %w", err))
	}
	return verifier
}

// loadPublicKeys appends the keys in the PEM file at path to jwt.Keys.
func loadPublicKeys(jwt *gateway.JWT, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for block, remainder := pem.Decode(data); block != nil; block, remainder = pem.Decode(remainder) {
		key, err := x509.ParsePKIXPublicKey(block.Bytes)
		if err != nil {
			return fmt.Errorf("key_file %s: expected a valid PUBLIC KEY block, got a %s block", path, block.Type)
		}
		jwt.Keys = append(jwt.Keys, key)
	}
	if len(jwt.Keys) == 0 {
		return fmt.Errorf("key_file %s contains no PEM-encoded PUBLIC KEY block", path)
	}
	return nil
}
