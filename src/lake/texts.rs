//! Scans the failure messages of chosen runs without keeping them in memory.

use std::borrow::Cow;

use anyhow::Result;
use rayon::prelude::*;

use super::layout::Table;
use super::{Lookup, Snapshot, message, read};

impl Snapshot {
    /// What to show of a stored message. Another engine or an older onset may have left it long, or a credential in it.
    pub(super) fn message_keeper(&self) -> fn(&str) -> Cow<'_, str> {
        if self.is_masked() { |text| text.into() } else { message::kept }
    }

    /// Calls `sink` with each message's run and test and with `judge`'s result for its text, in no fixed order.
    /// A text that recurs in a file is judged once.
    pub(crate) fn scan_messages<T>(
        &self,
        lookup: &Lookup,
        judge: impl Fn(&str) -> T + Sync,
        sink: impl Fn(u32, &str, &T) + Sync,
    ) -> Result<()> {
        let kept = self.message_keeper();
        let judge = |text: &str| judge(&kept(text));
        lookup.files(self, Table::Failures)?.into_par_iter().try_for_each(|file| {
            read::scan(file, &["job", "run_id", "test", "message"], |rows| {
                let (test, message) = (rows.required("test")?, rows.text("message")?);
                let mut judged: Vec<Option<T>> = message.values().map(|_| None).collect();
                lookup.select(rows, |row, run, _| {
                    let text = message.at(row);
                    if let Some(key) = message.key(row).filter(|_| !text.trim().is_empty()) {
                        sink(run, test.at(row), judged[key].get_or_insert_with(|| judge(text)));
                    }
                })
            })
        })
    }
}
