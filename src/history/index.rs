//! The first lines of a history's snapshots, and which of those snapshots are trusted.

use std::collections::HashSet;

use super::directory::History;
use super::reader::{Authorship, HistoryReader};
use super::snapshot::{RunId, Series, SnapshotHeader, adopt_legacy};
use super::state::default_series;
use crate::failure::Failure;
use crate::keys::VerifyingKey;

/// The grounds on which a run trusts a snapshot that anyone could have encrypted.
pub(crate) struct Trust {
    pub signers: Vec<VerifyingKey>,
    /// The series of this machine's state.
    pub series: Option<Series>,
    /// Whether this machine has written that series here, so that no other can pass for the only one.
    pub expects_series: bool,
    pub trusts_all: bool,
}

impl Trust {
    /// A reader knows the series only from the history's default state.
    pub(crate) fn of_reader(
        history: &History,
        signers: Vec<VerifyingKey>,
        trusts_all: bool,
    ) -> Self {
        let (series, expects_series) = default_series(&history.directory).unzip();
        Self { signers, series, expects_series: expects_series.unwrap_or_default(), trusts_all }
    }

    pub(crate) fn covers(&self, header: &SnapshotHeader, authorship: &Authorship) -> bool {
        self.trusts_all
            || !authorship.has_public_slot
            || authorship.signer.as_ref().is_some_and(|signer| self.signers.contains(signer))
            || self.series.as_ref().is_some_and(|series| header.series() == Some(series))
    }
}

#[derive(Debug)]
pub(crate) struct SnapshotInfo {
    pub header: SnapshotHeader,
    pub is_signed: bool,
    pub is_trusted: bool,
}

pub(crate) struct SnapshotIndex {
    /// The snapshots whose first lines could be read, oldest first.
    pub opened: Vec<SnapshotInfo>,
    /// The other snapshots, sorted by name, each with the reason.
    pub unopened: Vec<(RunId, Failure)>,
    expects_series: bool,
}

impl SnapshotIndex {
    /// Reads the first line of each of the history's snapshots.
    pub(crate) fn read(reader: &HistoryReader<'_>, trust: &Trust) -> Self {
        let mut headers = Vec::new();
        let mut unopened = Vec::new();
        for id in &reader.history.snapshots {
            match reader.read_header(id) {
                Ok(header) => headers.push(header),
                Err(failure) => unopened.push((*id, failure)),
            }
        }
        Self::new(headers, unopened, trust)
    }

    pub(super) fn new(
        mut headers: Vec<(SnapshotHeader, Authorship)>,
        mut unopened: Vec<(RunId, Failure)>,
        trust: &Trust,
    ) -> Self {
        adopt_legacy(headers.iter_mut().map(|(header, _)| header));
        let mut opened = Vec::new();
        for (header, authorship) in headers {
            let is_trusted = trust.covers(&header, &authorship);
            opened.push(SnapshotInfo {
                header,
                is_signed: authorship.signer.is_some(),
                is_trusted,
            });
        }
        opened.sort_by_key(|info| info.header.age_order());
        unopened.sort_by_key(|(id, _)| *id);
        Self { opened, unopened, expects_series: trust.expects_series }
    }

    pub(crate) fn get(&self, id: &RunId) -> Option<&SnapshotInfo> {
        self.opened.iter().find(|info| info.header.id == *id)
    }

    pub(crate) fn has_several_groups(&self) -> bool {
        self.opened.windows(2).any(|pair| pair[0].header.group() != pair[1].header.group())
    }

    pub(crate) fn has_several_hosts(&self) -> bool {
        let hosts: HashSet<&[u8]> =
            self.opened.iter().filter_map(|info| info.header.host()).collect();
        hosts.len() > 1
    }

    /// Returns a test of whether a reader may take a snapshot unasked. A planted snapshot has a
    /// series of its own, so an untrusted one passes only if neither the history nor the state has another.
    pub(crate) fn acceptance(&self) -> impl Fn(&SnapshotInfo) -> bool + use<> {
        let has_one_series = !self.expects_series
            && self.unopened.is_empty()
            && self.newest_of_each_series().len() == 1;
        let has_signed = self.opened.iter().any(|info| info.is_signed);
        move |info| info.is_trusted || has_one_series && (info.is_signed || !has_signed)
    }

    /// The newest snapshot of each series, newest first.
    pub(crate) fn newest_of_each_series(&self) -> Vec<&SnapshotInfo> {
        let mut seen = HashSet::new();
        self.opened.iter().rev().filter(|info| seen.insert(info.header.series())).collect()
    }

    /// The snapshots of the same group that are older than `header`, newest first.
    pub(crate) fn earlier_in_group<'s>(
        &'s self,
        header: &'s SnapshotHeader,
    ) -> impl Iterator<Item = &'s SnapshotHeader> {
        let group = header.group();
        let headers = self.opened.iter().rev().map(|info| &info.header);
        headers
            .filter(move |other| other.age_order() < header.age_order() && other.group() == group)
    }
}
