//! Tells the planner what the `.order` files ask for.

use std::collections::BTreeMap;

use tendon_diagnostics::{Diagnostic, Location};
use tendon_plan::Waits;

use super::unit::Unit;
use crate::tree::Tree;
use crate::{Code, path};

/// In a folder, listed files run one after another and the rest follow; then come the folders below.
/// Gives the warnings. After an error, `waits` is as it was.
pub(super) fn follow(tree: &Tree, units: &[Unit], waits: &mut Waits) -> Result<Vec<Diagnostic>, Diagnostic> {
    let mut folders: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (index, unit) in units.iter().enumerate() {
        folders.entry(path::folder(unit.label())).or_default().push(index);
    }
    let orders = folders.keys().map(|folder| tree.order(folder)).collect::<Result<Vec<_>, _>>()?;
    let mut warnings = Vec::new();
    for (members, order) in folders.values().zip(orders) {
        let line = |unit: usize| order.line(&units[unit].deployment);
        let mut members = members.clone();
        members.sort_by_key(|&unit| line(unit).map_or(u32::MAX, |line| line.span.start));
        for (position, &unit) in members.iter().enumerate() {
            // Parameter files that share their template's line run together.
            let is_earlier =
                |&it: &usize| line(it).is_some_and(|it| line(unit).is_none_or(|own| own.span != it.span));
            let earlier: Vec<usize> = members[..position].iter().rev().copied().filter(is_earlier).collect();
            for first in waits.prefer(&earlier, unit) {
                warnings.push(contradiction(&units[first], &units[unit], line(first)));
            }
        }
        warnings.extend(order.warnings);
    }
    for (&folder, members) in &folders {
        let above: Vec<usize> =
            path::ancestors(folder).filter_map(|it| folders.get(it)).flatten().copied().collect();
        for &unit in members {
            waits.prefer(&above, unit);
        }
    }
    Ok(warnings)
}

fn contradiction(first: &Unit, then: &Unit, line: Option<&Location>) -> Diagnostic {
    let (first, then) = (path::name(first.label()), path::name(then.label()));
    Code::OrderContradicted
        .warning(format!("`.order` puts `{first}` before `{then}`, but `{first}` has to wait for `{then}`"))
        .at(line.cloned())
        .note(format!("it, or a file before it, needs a resource of `{then}`; that reference is followed"))
}
