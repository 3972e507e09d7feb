//! Orders declarations by use, and reports those that need their own value.

use foldhash::HashSet;

use super::resolve::Use;
use crate::graph::{components, describe_cycle};
use crate::report::Report;
use crate::syntax::{DeclId, Program};

/// Which declarations lie on a cycle, and an order in which each follows those that it uses.
pub fn order(program: &Program, uses: &[Use], report: &mut Report) -> (Vec<bool>, Vec<DeclId>) {
    let count = program.declarations.len();
    let (groups, group_of) = components(count, uses.iter().map(|each| (each.from.index(), each.to.index())));
    let mut cyclic = HashSet::default();
    for each in uses.iter().filter(|each| group_of[each.from.index()] == group_of[each.to.index()]) {
        let name = |index: usize| program.declarations[index].name.text.clone();
        let group = &groups[group_of[each.from.index()]];
        if !cyclic.insert(each.from.index()) {
            continue;
        }
        if each.from == each.to {
            report.error(each.span, "BCP079", format!("`{}` is defined by itself", name(each.to.index())));
        } else {
            let cycle = describe_cycle(group.iter().map(|&index| name(index).to_string()));
            let (from, to) = (name(each.from.index()), name(each.to.index()));
            report.error(
                each.span,
                "BCP080",
                format!("`{from}` needs `{to}`, which closes a cycle of {cycle}"),
            );
        }
    }
    let order = groups.into_iter().flatten().map(|index| DeclId(index as u32)).collect();
    ((0..count).map(|index| cyclic.contains(&index)).collect(), order)
}
