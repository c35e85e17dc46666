//! The three kinds of line, field by field. These fields are frozen.

use std::borrow::Cow;
use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::ItemKind;

/// The one field that a first line of any version has.
#[derive(Deserialize)]
pub(super) struct VersionLine {
    pub version: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct FirstLine<'a> {
    pub version: u64,
    pub id: String,
    #[serde(borrow)]
    pub sources: Vec<SourceFields<'a>>,
    pub keys_salt: String,
    pub keys_digest: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SourceFields<'a> {
    #[serde(borrow)]
    pub absolute: Text<'a>,
    #[serde(borrow)]
    pub path: Text<'a>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ItemLine<'a> {
    #[serde(borrow)]
    pub path: Text<'a>,
    #[serde(rename = "type")]
    pub kind: ItemKind,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub target: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gid: Option<u32>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub user: Option<Text<'a>>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub group: Option<Text<'a>>,
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<(Text<'a>, Text<'a>)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mtime: Option<(i64, u32)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ctime: Option<(i64, u32)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inode: Option<u64>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub recheck: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub part: Option<Text<'a>>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub member: Option<Text<'a>>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub hash: Option<Text<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct LastLine {
    pub parts: Vec<PartFields>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PartFields {
    pub name: String,
    pub length: u64,
    pub weight: u64,
}

/// Any bytes: a string if they are UTF-8, and else an object with their hex digits.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Text<'a> {
    Plain(#[serde(borrow)] Cow<'a, str>),
    Other { hex: String },
}

impl<'a> Text<'a> {
    pub(super) fn of(bytes: &'a [u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self::Plain(text.into()),
            Err(_) => Self::Other { hex: base16ct::lower::encode_string(bytes) },
        }
    }

    pub(super) fn as_str(&self) -> Option<&str> {
        if let Self::Plain(text) = self { Some(text) } else { None }
    }

    pub(super) fn bytes(&self) -> Option<Vec<u8>> {
        match self {
            Self::Plain(text) => Some(text.as_bytes().into()),
            Self::Other { hex } => base16ct::lower::decode_vec(hex).ok(),
        }
    }
}
