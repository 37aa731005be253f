package catalog

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/column/names"
	"mergeinsert/pkg/errs"
)

// Properties configure a REST catalog and the storage of its tables, under the names that Iceberg's own clients use.
type Properties map[string]string

// first returns the value of the first of these properties that has one.
func (p Properties) first(keys ...string) string {
	for _, key := range keys {
		if p[key] != "" {
			return p[key]
		}
	}
	return ""
}

func (p Properties) isOn(key string) bool { return strings.EqualFold(p[key], "true") }

// overlay returns the properties of all the layers, of which a later one wins.
func overlay(layers ...Properties) Properties {
	all := Properties{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

const (
	pyicebergFile = ".pyiceberg.yaml"
	tokenVariable = "MERGEINSERT_CATALOG_TOKEN"
	// credentialVariable holds CLIENT_ID:CLIENT_SECRET.
	credentialVariable = "MERGEINSERT_CATALOG_CREDENTIAL"
)

// Configure returns the properties of a catalog, which is a URL, a name in pyiceberg's configuration, or empty for the
// default one. The given properties win over the configuration's.
func Configure(catalog string, given Properties) (Properties, error) {
	found, overrides := Properties{}, Properties{}
	for key, value := range given {
		overrides[strings.ToLower(key)] = value
	}
	if catalog == "" && overrides["uri"] == "" {
		catalog = os.Getenv("MERGEINSERT_CATALOG")
	}
	if stores.IsURL(catalog) {
		found["uri"] = catalog
	} else if catalog != "" || overrides["uri"] == "" {
		var err error
		found, err = fromPyiceberg(catalog)
		if err != nil {
			return nil, err
		}
	}
	loginKeys := []string{"token", "credential", "auth.type"}
	if overrides.first(loginKeys...) != "" {
		maps.DeleteFunc(found, func(key, _ string) bool { return slices.Contains(loginKeys, key) })
	}
	p := overlay(found, overrides)
	if p.first(loginKeys...) == "" { // a catalog with a login of its own is not sent another's
		p["token"], p["credential"] = os.Getenv(tokenVariable), os.Getenv(credentialVariable)
	}
	p["warehouse"] = cmp.Or(p["warehouse"], os.Getenv("MERGEINSERT_WAREHOUSE"))
	maps.DeleteFunc(p, func(_, value string) bool { return value == "" })
	return p, nil
}

// fromPyiceberg returns the properties of a catalog in pyiceberg's file and variables.
func fromPyiceberg(name string) (Properties, error) {
	config, err := readPyicebergFile()
	if err != nil {
		return nil, err
	}
	for _, variable := range os.Environ() {
		key, value, _ := strings.Cut(variable, "=")
		if key, ok := strings.CutPrefix(strings.ToLower(key), "pyiceberg_"); ok && value != "" {
			config[strings.NewReplacer("__", ".", "_", "-").Replace(key)] = value
		}
	}
	chosen := strings.ToLower(cmp.Or(name, config["default-catalog"], "default"))
	p, known := Properties{}, map[string]bool{}
	for key, value := range config {
		if property, ok := strings.CutPrefix(key, "catalog."+chosen+"."); ok {
			p[property] = value
		} else if rest, ok := strings.CutPrefix(key, "catalog."); ok {
			other, _, _ := strings.Cut(rest, ".")
			known[other] = true
		}
	}
	has := "no catalog"
	if len(known) > 0 {
		has = names.List(slices.Sorted(maps.Keys(known)))
	}
	kind := strings.ToLower(cmp.Or(p["type"], p["py-catalog-impl"], "rest"))
	switch {
	case len(p) == 0 && name == "":
		return nil, errs.Usage.Errorf("an iceberg:// table needs a catalog; give its URL, or its name in %s, "+
			"with --catalog or in MERGEINSERT_CATALOG", pyicebergFile)
	case len(p) == 0:
		return nil, errs.Usage.Errorf("--catalog %q is neither an http:// or https:// URL nor a name in %s, "+
			"which has %s", name[strings.LastIndexByte(name, '@')+1:], pyicebergFile, has)
	case kind == "glue":
		return nil, errs.Unsupported.Errorf("the catalog %q has the type glue, and only REST catalogs are supported; "+
			"use --catalog https://glue.REGION.amazonaws.com/iceberg", chosen)
	case !strings.Contains(kind, "rest"):
		return nil, errs.Unsupported.Errorf("the catalog %q has the type %q, and only REST catalogs are supported",
			chosen, kind)
	case p["uri"] == "":
		return nil, errs.Usage.Errorf("the catalog %q has no uri in %s", chosen, pyicebergFile)
	}
	return p, nil
}

// readPyicebergFile returns the first file that has content, with the keys of nested mappings joined by dots.
func readPyicebergFile() (Properties, error) {
	home, _ := os.UserHomeDir() // there may be none
	config := Properties{}
	for _, folder := range []string{os.Getenv("PYICEBERG_HOME"), home, "."} {
		path := filepath.Join(folder, pyicebergFile)
		if info, err := os.Stat(path); folder == "" || err != nil || !info.Mode().IsRegular() {
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, errs.Usage.Errorf("--catalog: %w", err)
		}
		var document yaml.Node
		if err := yaml.Unmarshal(text, &document); err != nil {
			return nil, errs.Usage.Errorf("%s: %w", path, err)
		}
		for _, root := range document.Content {
			flatten(root, "", config)
		}
		if len(config) > 0 {
			break
		}
	}
	return config, nil
}

// flatten keeps each value as it was written, so that an account's number does not lose its leading zeros.
func flatten(node *yaml.Node, path string, into Properties) {
	switch node.Kind {
	case yaml.ScalarNode:
		into[strings.TrimPrefix(path, ".")] = node.Value
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			flatten(pair[1], path+"."+strings.ToLower(pair[0].Value), into)
		}
	}
}
