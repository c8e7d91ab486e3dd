package rule

import (
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
)

// Addresses gathers those of an object's IP addresses and CIDRs whose fields once took ambiguous forms, such as
// leading zeros. Later releases warn of such forms, and then refuse them.
type Addresses []Address

// Address is an IP address or a CIDR, and its field.
type Address struct {
	Path   *field.Path
	Text   string
	IsCIDR bool
}

// AddIP adds an IP address. Text that is none in any form is left to other rules.
func (a *Addresses) AddIP(path *field.Path, text string) {
	if netutils.ParseIPSloppy(text) != nil {
		*a = append(*a, Address{path, text, false})
	}
}

// AddCIDR is [Addresses.AddIP] for a CIDR.
func (a *Addresses) AddCIDR(path *field.Path, text string) {
	if _, _, err := netutils.ParseCIDRSloppy(text); err == nil {
		*a = append(*a, Address{path, text, true})
	}
}

// Validate refuses the ambiguous forms, if the profile does.
func (a Addresses) Validate(p profile.Profile) (errs field.ErrorList) {
	if len(a) == 0 || !p.Enabled("StrictIPCIDRValidation") {
		return nil
	}
	for _, address := range a {
		validate := validation.IsValidIPForLegacyField
		if address.IsCIDR {
			validate = validation.IsValidCIDRForLegacyField
		}
		errs = append(errs, validate(address.Path, address.Text, true, nil)...)
	}
	return errs
}

// Warnings warns of the forms that are not canonical, if the profile does.
func (a Addresses) Warnings(p profile.Profile) (warnings []string) {
	if !p.Enabled("CanonicalIPsAndCIDRs") {
		return nil
	}
	for _, address := range a {
		warnings = append(warnings, address.Warnings()...)
	}
	return warnings
}

// Warnings warns of a form that is not canonical.
func (a Address) Warnings() []string {
	if a.IsCIDR {
		return validation.GetWarningsForCIDR(a.Path, a.Text)
	}
	return validation.GetWarningsForIP(a.Path, a.Text)
}
