//! Tests of the built-in variant rules against real job names.

use std::collections::BTreeSet;
use std::fs::File;

use crate::config::Config;
use crate::model::{UNKNOWN, Variants};

const RECORDED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data");

/// Every variant of a job, with its release among them.
fn classify(job: &str) -> Variants {
    let (release, mut variants) = Config::default().classify(job, None, &Variants::new());
    variants.insert("release".to_owned(), release.unwrap_or(UNKNOWN.to_owned()));
    variants
}

/// Where we differ from Sippy on purpose: a part of the name, the dimension, Sippy's value and ours.
const DIFFERENCES: [[&str; 4]; 7] = [
    // Sippy has no rule for these platforms.
    ["-ibmcloud-", "platform", UNKNOWN, "ibmcloud"],
    ["-powervs-", "platform", UNKNOWN, "powervs"],
    ["-single-node-bm", "platform", UNKNOWN, "metal"],
    // These have several of something other than architectures.
    ["-multi-network", "arch", "multi", "amd64"],
    ["-multi-vcenter", "arch", "multi", "amd64"],
    ["-multi-nic-", "arch", "multi", "amd64"],
    ["-multi-disk-", "arch", "multi", "amd64"],
];

#[test]
#[ignore = "needs ../shared/data"]
fn rules_agree_with_sippy_except_where_it_misfires() {
    let mut differences = BTreeSet::new();
    for row in csv::Reader::from_path(format!("{RECORDED}/job-variants.csv")).unwrap().deserialize::<Variants>() {
        let mut row = row.unwrap();
        let job = row.remove("job").unwrap();
        let ours = classify(&job);
        for (dimension, theirs) in &row {
            let found = [dimension.as_str(), if theirs.is_empty() { UNKNOWN } else { theirs }, &ours[dimension]];
            if found[1] != found[2] {
                let known = DIFFERENCES.iter().find(|known| job.contains(known[0]) && known[1..] == found);
                differences.insert(*known.unwrap_or_else(|| panic!("{job}: {found:?}")));
            }
        }
    }
    assert_eq!(differences, DIFFERENCES.into());
}

#[test]
#[ignore = "needs ../shared/data"]
fn recorded_jobs_get_their_release_and_a_platform() {
    for release in ["4.5", "4.8", "4.9"] {
        let file = File::open(format!("{RECORDED}/testgrid/{release}.tar.xz")).unwrap();
        let mut archive = tar::Archive::new(liblzma::read::XzDecoder::new(file));
        let paths = archive.entries().unwrap().map(|entry| entry.unwrap().path().unwrap().into_owned());
        let jobs: Vec<_> = paths
            .filter_map(|path| Some(path.file_name()?.to_str()?.strip_suffix(".json")?.to_owned()))
            .filter(|job| job != "summary")
            .collect();
        assert!(jobs.len() > 40, "{release} has {} jobs", jobs.len());
        for job in &jobs {
            let variants = classify(job);
            assert_eq!(variants["release"], release, "{job}");
            assert_eq!(variants["upgrade"] != "none", job.contains("upgrade"), "{job}");
            let names_no_platform = job.contains("-operator-e2e-") || job.contains("-network-migration");
            assert_eq!(variants["platform"] == UNKNOWN, names_no_platform, "{job}");
        }
    }
}

#[test]
fn names_that_sippy_misreads() {
    for (job, dimension, value) in [
        ("release-openshift-upgrade-libvirt-4.14-to-4.15", "upgrade", "minor"),
        ("periodic-ci-openshift-4.14-e2e-baremetal-ipi", "platform", "metal"),
        ("periodic-ci-openshift-4.14-e2e-aws-calico", "network", "calico"),
        ("periodic-ci-openshift-4.14-e2e-openstack-parallel", "suite", "parallel"),
        ("periodic-ci-openshift-4.14-lp-chaos-aws", "owner", "mpict"),
    ] {
        assert_eq!(classify(job)[dimension], value, "{job}");
    }
}
