//! The flags that choose which runs a command sees.

use super::flags::{text, time, variant};
use crate::analysis::Selection;
use crate::model::Time;

#[derive(clap::Args)]
pub struct SelectionFlags {
    /// Hide the runs started and the payloads created after this time (UTC unless it has a zone)
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<Time>,
    /// Only this release
    #[arg(long, value_name = "RELEASE")]
    release: Option<String>,
    /// Only jobs with this variant, such as platform=gcp; may be repeated
    #[arg(long = "variant", value_name = "DIM=VALUE", value_parser = variant)]
    variants: Vec<(String, String)>,
}

impl From<SelectionFlags> for Selection {
    fn from(SelectionFlags { as_of, release, variants }: SelectionFlags) -> Selection {
        Selection { as_of, release, variants, owner: None }
    }
}

/// The same with `--owner`, for the commands that list tests.
#[derive(clap::Args)]
pub struct ListFlags {
    #[command(flatten)]
    runs: SelectionFlags,
    /// Only the tests of this owner, such as @example/billing
    #[arg(long, value_name = "NAME", value_parser = text)]
    owner: Option<String>,
}

impl From<ListFlags> for Selection {
    fn from(ListFlags { runs, owner }: ListFlags) -> Selection {
        Selection { owner, ..runs.into() }
    }
}
