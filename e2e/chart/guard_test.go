package chart_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

const guarded = "{evictionGuard: {enabled: true}, namespaces: [shop], networkPolicy: {enabled: true, from: []}}"

func TestTheGuardFailsOpenAndSeesOnlyEvictions(t *testing.T) {
	t.Parallel()
	rendered := render(t, guarded)
	webhook := only[registrationv1.MutatingWebhookConfiguration](t, rendered, "MutatingWebhookConfiguration").Webhooks[0]
	if *webhook.FailurePolicy != registrationv1.Ignore || len(webhook.Rules) != 1 || !slices.Equal(webhook.Rules[0].Resources, []string{"pods/eviction"}) ||
		!slices.Equal(webhook.NamespaceSelector.MatchExpressions[0].Values, []string{"shop", "home"}) {
		t.Errorf("the webhook is %+v", webhook)
	}
	if ingress := only[networkingv1.NetworkPolicy](t, rendered, "NetworkPolicy").Spec.Ingress; len(ingress) != 1 || ingress[0].Ports[0].Port.IntValue() != 9483 {
		t.Errorf("the ingress rules are %+v", ingress)
	}
	if diff := cmp.Diff(rendered, render(t, guarded)); diff != "" {
		t.Errorf("two renders differ:\n%s", diff)
	}
	if slices.Contains(kindsOf(render(t, "")), "MutatingWebhookConfiguration") {
		t.Error("the guard is on by default")
	}
}

func TestOnlyTheHookMayTouchTheCertificate(t *testing.T) {
	t.Parallel()
	rendered := render(t, guarded)
	var hooks []string
	for _, kind := range []string{"Role", "ClusterRole"} {
		for _, role := range ofKind[rbacv1.Role](t, rendered, kind) {
			if role.Annotations["helm.sh/hook"] != "" {
				hooks = append(hooks, writes(role.Rules)...)
				continue
			}
			for _, rule := range role.Rules {
				if slices.Contains(rule.Resources, "secrets") || slices.Contains(rule.APIGroups, registrationv1.GroupName) {
					t.Errorf("%s %s has %v", kind, role.Name, rule)
				}
			}
		}
		for _, binding := range ofKind[rbacv1.RoleBinding](t, rendered, kind+"Binding") {
			if isHook := binding.Annotations["helm.sh/hook"] != ""; isHook != (binding.Subjects[0].Name == "weir-certify") {
				t.Errorf("%s binds %v", binding.Name, binding.Subjects)
			}
		}
	}
	if want := []string{"update secrets=weir-evictions", "update mutatingwebhookconfigurations=weir-evictions.home"}; !slices.Equal(hooks, want) {
		t.Errorf("the hook may %q, want %q", hooks, want)
	}
}
