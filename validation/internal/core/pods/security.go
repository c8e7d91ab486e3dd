package pods

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/node/util/sysctl"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func (c *specChecker) podSecurity() {
	if c.spec.HostPID && ptr.Equal(c.spec.ShareProcessNamespace, new(true)) {
		c.Invalid(c.path.Child("shareProcessNamespace"), true, "ShareProcessNamespace and HostPID cannot both be enabled")
	}
	if ptr.Equal(c.spec.HostUsers, new(false)) {
		c.forbidFields(c.spec, c.path, needsHostUsers, "hostPID", "hostIPC")
	}
	context := c.spec.SecurityContext
	if context == nil {
		return
	}
	path := c.path.Child("securityContext")
	c.profiles(context.SeccompProfile, context.AppArmorProfile, path)
	c.windowsUser(context.WindowsOptions, path)
	names := rule.Seen[string]{}
	for i, setting := range context.Sysctls {
		path := path.Child("sysctls").Index(i).Child("name")
		switch namespace, _, _ := sysctl.GetNamespace(setting.Name); {
		case names.Again(setting.Name):
			c.Add(field.Duplicate(path, setting.Name))
		case c.spec.HostNetwork && namespace == sysctl.NetNamespace:
			c.Invalid(path, setting.Name, "may not be specified when 'hostNetwork' is true")
		case c.spec.HostIPC && namespace == sysctl.IPCNamespace:
			c.Invalid(path, setting.Name, "may not be specified when 'hostIPC' is true")
		}
	}
}

const needsHostUsers = "may not be set when `hostUsers` is false"

func (c *specChecker) containerSecurity(container placed) {
	context := container.SecurityContext
	if context == nil {
		return
	}
	path := container.path.Child("securityContext")
	c.profiles(context.SeccompProfile, context.AppArmorProfile, path)
	c.windowsUser(context.WindowsOptions, path)
	if ptr.Equal(context.ProcMount, new(corev1.UnmaskedProcMount)) && !ptr.Equal(c.spec.HostUsers, new(false)) {
		c.Invalid(path.Child("procMount"), *context.ProcMount, "`hostUsers` must be false to use `Unmasked`")
	}
	if !ptr.Equal(context.AllowPrivilegeEscalation, new(false)) {
		return
	}
	if ptr.Equal(context.Privileged, new(true)) {
		c.Invalid(path, field.OmitValueType{}, "cannot set `allowPrivilegeEscalation` to false and `privileged` to true")
	}
	if slices.Contains(apiutil.Deref(context.Capabilities).Add, "CAP_SYS_ADMIN") {
		c.Invalid(path, field.OmitValueType{}, "cannot set `allowPrivilegeEscalation` to false and `capabilities.Add` CAP_SYS_ADMIN")
	}
}

func (r *report) profiles(seccomp *corev1.SeccompProfile, appArmor *corev1.AppArmorProfile, context *field.Path) {
	const needed, unwanted = "must be set when the type is Localhost", "can only be set when the type is Localhost"
	if seccomp != nil {
		path, local := context.Child("seccompProfile", "localhostProfile"), seccomp.Type == corev1.SeccompProfileTypeLocalhost
		if name := seccomp.LocalhostProfile; local && name == nil {
			r.Required(path, needed)
		} else if !local && name != nil {
			r.Invalid(path, *name, unwanted)
		}
	}
	if appArmor == nil {
		return
	}
	path, name := context.Child("appArmorProfile", "localhostProfile"), apiutil.Deref(appArmor.LocalhostProfile)
	switch appArmor.Type {
	case corev1.AppArmorProfileTypeLocalhost:
		if name == "" {
			r.Required(path, needed)
		}
		r.unpadded(name, path)
	case corev1.AppArmorProfileTypeRuntimeDefault, corev1.AppArmorProfileTypeUnconfined:
		if appArmor.LocalhostProfile != nil {
			r.Invalid(path, name, unwanted)
		}
	}
}

func (r *report) unpadded(text string, path *field.Path) {
	if text != strings.TrimSpace(text) {
		r.Invalid(path, text, "must not have leading or trailing whitespace")
	}
}

// windowsAccount matches USER or DOMAIN\USER, where the domain is a NetBIOS or a DNS name.
var windowsAccount = sync.OnceValue(func() *regexp.Regexp {
	const (
		netBIOS = `[^\\/:*?"<>|.][^\\/:*?"<>|]{0,14}`
		label   = `[[:alnum:]]([[:alnum:]-]{0,61}[[:alnum:]])?`
		user    = `[^"/\\:;|=,+*?<>@\[\]]{1,104}`
	)
	return regexp.MustCompile(`^((` + netBIOS + `|` + label + `(\.` + label + `)+)\\)?` + user + `$`)
})

func (r *report) windowsUser(options *corev1.WindowsSecurityContextOptions, context *field.Path) {
	const maxDomainLength = 255
	if options == nil || options.RunAsUserName == nil {
		return
	}
	account := *options.RunAsUserName
	split := strings.IndexByte(account, '\\')
	if !windowsAccount().MatchString(account) || split > maxDomainLength || strings.Trim(account[split+1:], ". ") == "" ||
		strings.ContainsFunc(account, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		r.Invalid(context.Child("windowsOptions", "runAsUserName"), account, `must be a Windows account name, USER or DOMAIN\USER`)
	}
}

// operatingSystem refuses the settings that mean nothing on the pod's system.
func (c *specChecker) operatingSystem() {
	var foreign []string
	system := apiutil.Deref(c.spec.OS).Name
	why := "cannot be set for a " + string(system) + " pod"
	switch system {
	case corev1.Linux:
		foreign = []string{"windowsOptions"}
	case corev1.Windows:
		foreign = []string{"appArmorProfile", "seLinuxOptions", "seLinuxChangePolicy", "seccompProfile", "fsGroup", "fsGroupChangePolicy",
			"sysctls", "runAsUser", "runAsGroup", "supplementalGroups", "supplementalGroupsPolicy",
			"capabilities", "readOnlyRootFilesystem", "privileged", "allowPrivilegeEscalation", "procMount"}
		c.forbidFields(c.spec, c.path, why, "hostUsers", "hostPID", "hostIPC", "shareProcessNamespace")
	default:
		return
	}
	c.forbidFields(c.spec.SecurityContext, c.path.Child("securityContext"), why, foreign...)
	for container := range containersOf(c.spec, c.path) {
		c.forbidFields(container.SecurityContext, container.path.Child("securityContext"), why, foreign...)
	}
}

// hostProcesses asks that all of a Windows pod's containers are host processes, or none.
func (c *specChecker) hostProcesses() {
	ofPod := apiutil.Deref(apiutil.Deref(c.spec.SecurityContext).WindowsOptions).HostProcess
	var some, notAll bool
	for container := range containersOf(c.spec, c.path) {
		own := apiutil.Deref(apiutil.Deref(container.SecurityContext).WindowsOptions).HostProcess
		if own != nil && ofPod != nil && *own != *ofPod {
			c.Invalid(container.path.Child("securityContext", "windowsOptions", "hostProcess"), *own,
				"pod hostProcess value must be identical if both are specified")
		}
		isHostProcess := ptr.Equal(own, new(true)) || own == nil && ptr.Equal(ofPod, new(true))
		some, notAll = some || isHostProcess, notAll || !isHostProcess
	}
	if some && notAll {
		c.Invalid(c.path, "", "If pod contains any hostProcess containers then all containers must be HostProcess containers")
	}
	if some && !c.spec.HostNetwork {
		c.Invalid(c.path.Child("hostNetwork"), false, "hostNetwork must be true if pod contains any hostProcess containers")
	}
}
