package expr

import (
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
)

// These make kernels from functions of single values. The function is not called for a row with a null argument, and
// where it may fail it returns the reason, or else "".

func unary[A, R any](f func(A) R) kernel {
	return func(args []vector) (vector, error) {
		a, nulls := args[0].values.([]A), args[0].nulls
		out := make([]R, len(a))
		for i := range out {
			if nulls == nil || !nulls[i] {
				out[i] = f(a[i])
			}
		}
		return vectorOf(out, nulls), nil
	}
}

func checkedUnary[A, R any](f func(A) (R, string)) kernel {
	return func(args []vector) (vector, error) {
		a := args[0].values.([]A)
		return perRow(args, func(i int) (R, string) { return f(a[i]) })
	}
}

func binary[A, B, R any](f func(A, B) R) kernel {
	return checkedBinary(func(a A, b B) (R, string) { return f(a, b), "" })
}

func checkedBinary[A, B, R any](f func(A, B) (R, string)) kernel {
	return func(args []vector) (vector, error) {
		a, b, nulls := args[0].values.([]A), args[1].values.([]B), anyNull(args)
		out := make([]R, len(a))
		for i := range out {
			if nulls != nil && nulls[i] {
				continue
			}
			var reason string
			out[i], reason = f(a[i], b[i])
			if reason != "" {
				return vector{}, &fault{i, reason}
			}
		}
		return vectorOf(out, nulls), nil
	}
}

func perRow[R any](args []vector, f func(row int) (R, string)) (vector, error) {
	out, nulls := make([]R, args[0].n), anyNull(args)
	for i := range out {
		if nulls != nil && nulls[i] {
			continue
		}
		var reason string
		out[i], reason = f(i)
		if reason != "" {
			return vector{}, &fault{i, reason}
		}
	}
	return vectorOf(out, nulls), nil
}

// writing makes a kernel whose result is new text, all of it in one buffer.
func writing[A any](write func(dst []byte, a A) []byte) kernel {
	return func(args []vector) (vector, error) {
		a := args[0].values.([]A)
		return writeRows(len(a), args[0].nulls, func(dst []byte, i int) []byte { return write(dst, a[i]) }), nil
	}
}

func writeRows(n int, nulls []bool, write func(dst []byte, row int) []byte) vector {
	var data []byte
	ends := make([]int, n+1)
	for i := range n {
		if nulls == nil || !nulls[i] {
			data = write(data, i)
		}
		ends[i+1] = len(data)
	}
	out, all := make([]string, n), batch.View(data)
	for i := range out {
		out[i] = all[ends[i]:ends[i+1]]
	}
	return vectorOf(out, nulls)
}

// unchanged is the kernel of a conversion that alters only the type.
func unchanged(args []vector) (vector, error) { return args[0], nil }

func anyNull(args []vector) []bool {
	var nulls []bool
	for _, arg := range args {
		nulls = either(nulls, arg.nulls)
	}
	return nulls
}

// orNull returns a node whose function says of each row whether it has a result.
func (c *checker) orNull(op string, t arrow.DataType, f func(string) (string, bool), args ...*node) *node {
	return c.add(&node{op: op, typ: t, args: args, givesNulls: true, kernel: func(args []vector) (vector, error) {
		out, nulls := make([]string, args[0].n), make([]bool, args[0].n)
		for i, text := range args[0].values.([]string) {
			found := false
			if !args[0].isNull(i) {
				out[i], found = f(text)
			}
			nulls[i] = !found
		}
		return vectorOf(out, nulls), nil
	}})
}
