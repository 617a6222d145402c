package chart_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/weirscale/weir/shared/settings"
)

// writes lists what rules allow beyond reading, as "verb resource" or "verb resource=name".
func writes(rules []rbacv1.PolicyRule) []string {
	var allowed []string
	for _, rule := range rules {
		for _, verb := range rule.Verbs {
			if verb == "get" || verb == "list" || verb == "watch" {
				continue
			}
			for _, resource := range rule.Resources {
				allowed = append(allowed, strings.Join(append([]string{verb + " " + resource}, rule.ResourceNames...), "="))
			}
		}
	}
	slices.Sort(allowed)
	return allowed
}

func TestRightsAreTheLeast(t *testing.T) {
	t.Parallel()
	var rules []rbacv1.PolicyRule
	rendered := render(t, "scaler: {extraKinds: [{apiGroup: argoproj.io, resource: rollouts}]}")
	for _, role := range ofKind[rbacv1.Role](t, rendered, "Role") {
		rules = append(rules, role.Rules...)
	}
	for _, rule := range rules {
		words := slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs)
		if slices.Contains(words, "secrets") || strings.Contains(strings.Join(words, ""), "*") {
			t.Errorf("too wide: %v", rule)
		}
		if slices.Contains(words, "configmaps") && len(rule.ResourceNames) == 0 && !slices.Equal(rule.Verbs, []string{"create"}) {
			t.Errorf("reaches others' ConfigMaps: %v", rule)
		}
	}
	want := []string{
		"create configmaps", "create events", "create leases", "delete pods",
		"patch cronjobs", "patch events", "patch idlers", "patch idlers/status", "patch pods", "patch queueautoscalers/status", "patch replicabudgets/status",
		"update configmaps=weir-state=weir-on-delete", "update deployments/scale", "update deployments/scale=weir", "update leases=weir", "update replicasets/scale",
		"update rollouts/scale", "update statefulsets/scale",
	}
	if diff := cmp.Diff(want, writes(rules)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRolesFollowTheServedNamespaces(t *testing.T) {
	t.Parallel()
	for values, want := range map[string][]string{
		"":                               {"Role home/weir", "Role home/weir-state"},
		"namespaces: [shop, home, shop]": {"Role home/weir", "Role home/weir-state", "Role shop/home:weir"},
		`namespaces: ["*", shop]`:        {"ClusterRole /home:weir", "Role home/weir-state"},
		"rbac: {create: false}":          nil,
	} {
		rendered := render(t, values)
		var roles, bound []string
		for _, kind := range []string{"Role", "ClusterRole"} {
			for _, role := range ofKind[rbacv1.Role](t, rendered, kind) {
				if aggregatedTo(role.Labels) == "" {
					roles = append(roles, kind+" "+role.Namespace+"/"+role.Name)
				}
			}
			for _, binding := range ofKind[rbacv1.RoleBinding](t, rendered, kind+"Binding") {
				if slices.Equal(binding.Subjects, []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "home", Name: "weir"}}) {
					bound = append(bound, binding.RoleRef.Kind+" "+binding.Namespace+"/"+binding.RoleRef.Name)
				}
			}
		}
		slices.Sort(roles)
		slices.Sort(bound)
		if !slices.Equal(roles, want) || !slices.Equal(bound, want) {
			t.Errorf("%q gives roles %q and binds %q, want %q", values, roles, bound, want)
		}
	}
}

func TestOnlyWakeOnRequestMayWriteEndpointSlices(t *testing.T) {
	t.Parallel()
	rendered := render(t, `{wakeOnRequest: {enabled: true}, namespaces: ["*"], networkPolicy: {enabled: true, from: []}}`)
	roles := ofKind[rbacv1.ClusterRole](t, rendered, "ClusterRole")
	name := environment(containerOf(t, podOf(t, rendered), "scaler"))[settings.WakeRole]
	at := slices.IndexFunc(roles, func(role rbacv1.ClusterRole) bool { return role.Name == name })
	if want := []string{"create endpointslices", "create endpointslices/restricted", "delete endpointslices", "update endpointslices"}; at < 0 || !slices.Equal(writes(roles[at].Rules), want) {
		t.Errorf("the role %q is among %+v", name, roles)
	}
	if ingress := ofKind[networkingv1.NetworkPolicy](t, rendered, "NetworkPolicy")[0].Spec.Ingress; len(ingress) != 1 || *ingress[0].Ports[0].EndPort != 19999 {
		t.Errorf("the ingress rules are %+v", ingress)
	}
}

func aggregatedTo(labels map[string]string) string {
	for key, value := range labels {
		if role, found := strings.CutPrefix(key, "rbac.authorization.k8s.io/aggregate-to-"); found && value == "true" {
			return role
		}
	}
	return ""
}

func TestOnlyAnAdminMayWriteABudget(t *testing.T) {
	t.Parallel()
	got := map[string]string{}
	for _, role := range ofKind[rbacv1.ClusterRole](t, render(t, ""), "ClusterRole") {
		got[aggregatedTo(role.Labels)] = strings.Join(slices.Concat(role.Rules[0].Verbs[:1], role.Rules[0].Resources), " ")
	}
	want := map[string]string{"view": "get queueautoscalers idlers replicabudgets", "edit": "create queueautoscalers idlers", "admin": "create replicabudgets"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if roles := ofKind[rbacv1.ClusterRole](t, render(t, "rbac: {aggregate: false}"), "ClusterRole"); len(roles) > 0 {
		t.Errorf("got %+v", roles)
	}
}

func TestOnlyJobsGrantsTheRightToCreateThem(t *testing.T) {
	t.Parallel()
	roles := ofKind[rbacv1.Role](t, render(t, "scaler: {jobs: true}"), "Role")
	if !slices.ContainsFunc(roles, func(role rbacv1.Role) bool { return slices.Contains(writes(role.Rules), "create jobs") }) {
		t.Errorf("got %+v", roles)
	}
}
