package main

import (
	"errors"
	"testing"

	"github.com/weirscale/weir/scaler/internal/tools/simulate/worlds"
)

func TestEachMechanismIsStillWhereItsEditLooks(t *testing.T) {
	for _, m := range mechanisms {
		_, unedited := m.edit("../../../../..")
		_, unknown := worlds.FindKind(m.kind)
		if err := errors.Join(unedited, unknown); err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
	}
}
