package configfile

import (
	"os"

	"github.com/glovebox/glovebox/internal/yamlfile"
)

// document is the structure of the YAML file, with its values not yet parsed.
type document struct {
	Listen      yamlfile.Scalar `yaml:"listen"`
	Plaintext   bool            `yaml:"plaintext"`
	ScaleToZero bool            `yaml:"scale_to_zero"`
	TLS         struct {
		Cert yamlfile.Scalar `yaml:"cert"`
		Key  yamlfile.Scalar `yaml:"key"`
	} `yaml:"tls"`
	JWT       jwtSection                 `yaml:"jwt"`
	Roles     grantSection               `yaml:"roles"`
	Tasks     grantSection               `yaml:"tasks"`
	Languages map[string]yamlfile.Scalar `yaml:"languages"`
	Tools     struct {
		RunCode         toolSection `yaml:"run_code"`
		ParseAttachment toolSection `yaml:"parse_attachment"`
	} `yaml:"tools"`
	Limits struct {
		TenantJobs       yamlfile.Scalar `yaml:"tenant_jobs"`
		TenantStorage    yamlfile.Scalar `yaml:"tenant_storage"`
		Memory           yamlfile.Scalar `yaml:"memory"`
		PendingApprovals yamlfile.Scalar `yaml:"pending_approvals"`
		ApprovalTTL      yamlfile.Scalar `yaml:"approval_ttl"`
		CallRetention    yamlfile.Scalar `yaml:"call_retention"`
		AuditRetention   yamlfile.Scalar `yaml:"audit_retention"`
	} `yaml:"limits"`
	Alerts struct {
		Refusals     yamlfile.Scalar `yaml:"refusals"`
		UnknownTools yamlfile.Scalar `yaml:"unknown_tools"`
		Timeouts     yamlfile.Scalar `yaml:"timeouts"`
	} `yaml:"alerts"`
}

// grantSection maps each role to its permissions, or each task to its tools.
// It is nil if the file omits the section.
type grantSection map[string][]yamlfile.Scalar

type jwtSection struct {
	Issuer      yamlfile.Scalar `yaml:"issuer"`
	Audience    yamlfile.Scalar `yaml:"audience"`
	KeysURL     yamlfile.Scalar `yaml:"keys_url"`
	KeyFile     yamlfile.Scalar `yaml:"key_file"`
	UserClaim   yamlfile.Scalar `yaml:"user_claim"`
	TenantClaim yamlfile.Scalar `yaml:"tenant_claim"`
	RolesClaim  yamlfile.Scalar `yaml:"roles_claim"`
	TasksClaim  yamlfile.Scalar `yaml:"tasks_claim"`
	Tenant      yamlfile.Scalar `yaml:"tenant"`
}

type toolSection struct {
	Risk      yamlfile.Scalar `yaml:"risk"`
	Rate      yamlfile.Scalar `yaml:"rate"`
	Timeout   yamlfile.Scalar `yaml:"timeout"`
	MaxInput  yamlfile.Scalar `yaml:"max_input"`
	MaxOutput yamlfile.Scalar `yaml:"max_output"`
}

// readFile decodes the file at path into d.
func (d *document) readFile(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file, err := yamlfile.Parse(path, data)
	if err != nil {
		return err
	}
	if err := file.Decode(d); err != nil {
		return err
	}
	// A null section grants nothing and an omitted one uses the defaults, but both decode to a nil map.
	var sectionsByName map[string]any
	if err := file.Decode(&sectionsByName); err != nil {
		return err
	}
	for name, section := range map[string]*grantSection{"roles": &d.Roles, "tasks": &d.Tasks} {
		if _, isPresent := sectionsByName[name]; isPresent && *section == nil {
			*section = grantSection{}
		}
	}
	return nil
}
