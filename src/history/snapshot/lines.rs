//! The three kinds of line, field by field. These fields are frozen.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::attributes::MAX_ATTRIBUTES;
use super::header::Totals;

/// The one field that a first line of any version has.
#[derive(Deserialize)]
pub(super) struct VersionLine {
    pub version: u64,
}

/// Version 1 lacks all of the optional fields.
#[derive(Serialize, Deserialize)]
pub(super) struct FirstLine<'a> {
    pub version: u64,
    pub id: String,
    #[serde(borrow)]
    pub sources: Vec<SourceFields<'a>>,
    #[serde(borrow)]
    pub series: Option<Text<'a>>,
    #[serde(borrow)]
    pub host: Option<Text<'a>>,
    pub rank: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adopts: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mass_change: Option<bool>,
    pub totals: Option<Totals>,
    pub keys_salt: String,
    pub keys_digest: String,
    pub keys: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SourceFields<'a> {
    #[serde(borrow)]
    pub absolute: Text<'a>,
    #[serde(borrow)]
    pub path: Text<'a>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum LineType {
    #[default]
    File,
    Directory,
    Symlink,
    HardLink,
    Unreadable,
    Piece,
    Hole,
}

/// Any line between the first and the last: an entry, a piece or a hole.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct BodyLine<'a> {
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub path: Option<Text<'a>>,
    #[serde(rename = "type")]
    pub line_type: LineType,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub target: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mount: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub torn: Option<bool>,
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
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub attributes: Option<AttributeFields<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mtime: Option<(i64, u32)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ctime: Option<(i64, u32)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inode: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recheck: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub part: Option<Text<'a>>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub member: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u32>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum: Option<String>,
}

/// A list of names and values. Parsing stops at the limit, before a hostile line can fill memory.
#[derive(Serialize)]
pub(super) struct AttributeFields<'a>(pub Vec<(Text<'a>, Text<'a>)>);

impl<'de: 'a, 'a> Deserialize<'de> for AttributeFields<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(AttributeVisitor)
    }
}

struct AttributeVisitor;

impl<'de> Visitor<'de> for AttributeVisitor {
    type Value = AttributeFields<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of attributes")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut pairs = Vec::new();
        while let Some(pair) = list.next_element()? {
            if pairs.len() == MAX_ATTRIBUTES {
                return Err(de::Error::custom("too many attributes"));
            }
            pairs.push(pair);
        }
        Ok(AttributeFields(pairs))
    }
}

/// Any bytes: a string if they are UTF-8, and else an object with their hex digits.
pub(super) enum Text<'a> {
    Plain(Cow<'a, str>),
    Other(Cow<'a, [u8]>),
}

impl<'a> Text<'a> {
    pub(super) fn of(bytes: &'a [u8]) -> Self {
        str::from_utf8(bytes).map_or(Self::Other(bytes.into()), Self::plain)
    }

    pub(super) fn plain(text: &'a str) -> Self {
        Self::Plain(text.into())
    }

    pub(super) fn as_str(&self) -> Option<&str> {
        if let Self::Plain(text) = self { Some(text) } else { None }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        match self {
            Self::Plain(text) => text.as_bytes(),
            Self::Other(bytes) => bytes,
        }
    }
}

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Plain(text) => serializer.serialize_str(text),
            Self::Other(bytes) => {
                let mut object = serializer.serialize_map(Some(1))?;
                object.serialize_entry("hex", &base16ct::lower::encode_string(bytes))?;
                object.end()
            }
        }
    }
}

/// serde's own untagged enums first copy the whole value into a tree. That is slow, and a hostile
/// value would take many times its length in memory.
impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor)
    }
}

struct TextVisitor;

#[derive(Deserialize)]
struct HexFields {
    hex: String,
}

impl<'de> Visitor<'de> for TextVisitor {
    type Value = Text<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Text::plain(text))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Text::Plain(text.to_owned().into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<Self::Value, A::Error> {
        let HexFields { hex } =
            HexFields::deserialize(de::value::MapAccessDeserializer::new(object))?;
        let bytes = base16ct::lower::decode_vec(hex).map_err(de::Error::custom)?;
        Ok(Text::Other(bytes.into()))
    }
}
