package plan

// String draws the plan as a tree.
func (p *Plan) String() string { panic("todo") }
