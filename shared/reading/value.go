package reading

import "encoding/json"

// Number is what a Value can hold.
type Number interface {
	~int32 | ~int64 | ~float64
}

// Value is a number that may be unknown. The zero Value is unknown, so a field
// that nobody filled in can never pass for an empty queue.
type Value[T Number] struct {
	number T
	known  bool
}

// Known returns a Value that holds number.
func Known[T Number](number T) Value[T] { return Value[T]{number: number, known: true} }

// Get returns the number and whether it is known.
func (v Value[T]) Get() (T, bool) { return v.number, v.known }

// IsKnown reports whether v holds a number.
func (v Value[T]) IsKnown() bool { return v.known }

// Or returns the number, or fallback where it is unknown.
func (v Value[T]) Or(fallback T) T {
	if !v.known {
		return fallback
	}
	return v.number
}

// Plus returns the sum, which is unknown if either term is.
func (v Value[T]) Plus(other Value[T]) Value[T] {
	if !v.known || !other.known {
		return Value[T]{}
	}
	return Known(v.number + other.number)
}

// Equal reports whether both are unknown or both hold the same number.
func (v Value[T]) Equal(other Value[T]) bool { return v == other }

// MarshalJSON writes the number, or null. Tag fields omitzero to leave them out.
func (v Value[T]) MarshalJSON() ([]byte, error) {
	if !v.known {
		return []byte("null"), nil
	}
	return json.Marshal(v.number)
}

// UnmarshalJSON reads a number, or null for unknown.
func (v *Value[T]) UnmarshalJSON(data []byte) error {
	*v = Value[T]{}
	if string(data) == "null" {
		return nil
	}
	if err := json.Unmarshal(data, &v.number); err != nil {
		return err
	}
	v.known = true
	return nil
}
