package strategic

import (
	"strconv"

	"github.com/tidwall/gjson"
)

// places finds the items of a list by their keys, which are strings or int64s.
type places map[any]int

func (p places) has(key any) bool {
	_, found := p[key]
	return found
}

// add declines a key that the list already has.
func (m *merger) add(p places, key any, place int) {
	m.require(!p.has(key))
	p[key] = place
}

func (m *merger) places(items []any, keyName string) places {
	p := make(places, len(items))
	for i, item := range items {
		m.add(p, m.key(item, keyName), i)
	}
	return p
}

// key returns the key of an item of the patch. In a list of strings there is no key name, and each is its own key.
func (m *merger) key(item any, keyName string) any {
	if keyName != "" {
		members, _ := item.(map[string]any)
		item = members[keyName]
	}
	_, isText := item.(string)
	_, isNumber := item.(int64)
	if !m.require(isText || isNumber && keyName != "") {
		return nil
	}
	return item
}

func (m *merger) storedKey(item gjson.Result, keyName string) any {
	if keyName != "" {
		item = item.Get(keyName)
	}
	if item.Type == gjson.String {
		return item.Str
	}
	number, err := strconv.ParseInt(item.Raw, 10, 64)
	m.require(err == nil && keyName != "")
	return number
}

// edit is what a patch asks of a list that is merged.
type edit struct {
	// items are to be added or merged, and order names them and maybe others.
	items, order     []any
	inItems, inOrder places
	deleted          places
	replaces         bool
}

func (m *merger) edit(c change, keyName string) edit {
	given, _ := c.value.([]any)
	e := edit{items: make([]any, 0, len(given)), order: c.order, deleted: m.places(c.drop, "")}
	m.require(c.drop == nil || keyName == "")
	for _, item := range given {
		members, _ := item.(map[string]any)
		switch directive, found := members[patchDirective]; {
		case !found:
			e.items = append(e.items, item)
		case directive == "delete":
			m.add(e.deleted, m.key(item, keyName), 0)
		default:
			e.replaces = m.require(directive == "replace" && keyName != "" && c.order == nil)
		}
	}
	e.inItems = m.places(e.items, keyName)
	if e.order == nil {
		e.order, e.inOrder = e.items, e.inItems
	} else {
		e.inOrder = m.places(e.order, keyName)
	}
	previous := -1
	for _, item := range e.items {
		key := m.key(item, keyName)
		place, isOrdered := e.inOrder[key]
		m.require(isOrdered && place > previous && !e.deleted.has(key))
		previous = place
	}
	return e
}

// list writes a merged list, or nothing if there is to be none.
func (m *merger) list(stored gjson.Result, c change, f field) {
	e := m.edit(c, f.key)
	given, _ := c.value.([]any)
	if !stored.Exists() && !c.given {
		return
	}
	items := stored.Array()
	switch {
	case !m.require(c.order == nil || len(items)+len(given) > 0):
	case !stored.Exists():
		value, _ := cleaned(given, c.order == nil)
		m.value(value)
	case e.replaces:
		m.value(e.items)
	default:
		m.weave(items, e, f, c.order != nil)
	}
}

// weave writes the items that the edit names, in its order. Each of the others keeps its turn, and comes
// just before the first named item that it used to precede.
func (m *merger) weave(stored []gjson.Result, e edit, f field, fillsVacancies bool) {
	inStored, vacancies := make(places, len(stored)), 0
	var unnamed []int
	for i, item := range stored {
		key := m.storedKey(item, f.key)
		m.add(inStored, key, i)
		if e.deleted.has(key) {
			vacancies++
		} else if !e.inOrder.has(key) {
			unnamed = append(unnamed, i)
		}
	}
	writeUnnamedBefore := func(place int) {
		for ; len(unnamed) > 0 && unnamed[0] < place; unnamed = unnamed[1:] {
			m.separate()
			m.out = append(m.out, stored[unnamed[0]].Raw...)
		}
	}

	m.out = append(m.out, '[')
	for _, named := range e.order {
		key := m.key(named, f.key)
		place, isStored := inStored[key]
		given, isGiven := e.inItems[key]
		switch {
		case m.declined || e.deleted.has(key):
		case isStored:
			writeUnnamedBefore(place)
			m.separate()
			if isGiven && f.key != "" {
				m.object(stored[place], e.items[given].(map[string]any), f.item)
			} else {
				m.out = append(m.out, stored[place].Raw...)
			}
		case isGiven:
			// The library reuses the room of deleted objects, and under $setElementOrder it then takes
			// as many new ones for the last of the stored list. A cluster does the same.
			if fillsVacancies && f.key != "" && vacancies > 0 {
				vacancies--
				writeUnnamedBefore(len(stored))
			}
			m.separate()
			m.value(e.items[given])
		}
	}
	writeUnnamedBefore(len(stored))
	m.out = append(m.out, ']')
}
