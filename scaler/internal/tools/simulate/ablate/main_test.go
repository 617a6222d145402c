package main

import (
	"errors"
	"testing"
)

func TestEachMechanismIsStillWhereItsEditLooks(t *testing.T) {
	for _, m := range mechanisms {
		_, unedited := m.edit("../../../../..")
		_, unknown := findKind(m.kind)
		if err := errors.Join(unedited, unknown); err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
	}
}
