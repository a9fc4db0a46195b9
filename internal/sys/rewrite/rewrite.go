// Package rewrite changes all the text in a value, whatever its type.
package rewrite

import (
	"reflect"
	"regexp"
)

// Strings applies change to every string and map key in a value, with the redact tag of the field that holds it.
func Strings[T any](value *T, change func(kind, value string) string) {
	rewriteStrings(reflect.ValueOf(value), "", change)
}

func rewriteStrings(v reflect.Value, kind string, rewrite func(kind, value string) string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(rewrite(kind, v.String()))
	case reflect.Pointer:
		if pattern, ok := v.Interface().(*regexp.Regexp); ok && pattern != nil {
			// The name of a device, and so a pattern for it, may hold a GUID. An alias has the same shape.
			v.Set(reflect.ValueOf(regexp.MustCompile(rewrite(kind, pattern.String()))))
		} else if !v.IsNil() {
			rewriteStrings(v.Elem(), kind, rewrite)
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			rewriteStrings(v.Index(i), kind, rewrite)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				rewriteStrings(value, field.Tag.Get("redact"), rewrite)
			}
		}
	case reflect.Map:
		if v.IsNil() {
			return
		}
		rewritten := reflect.MakeMap(v.Type())
		for oldKey, oldValue := range v.Seq2() {
			key, value := reflect.New(oldKey.Type()).Elem(), reflect.New(oldValue.Type()).Elem()
			key.Set(oldKey)
			value.Set(oldValue)
			rewriteStrings(key, kind, rewrite)
			rewriteStrings(value, kind, rewrite)
			rewritten.SetMapIndex(key, value)
		}
		v.Set(rewritten)
	default:
	}
}
