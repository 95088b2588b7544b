//! What a coordinator keeps for each of its sites, which may be one or a hundred thousand.

use foldhash::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// So few sites are quicker to search than to hash, and most keys have no more.
const MOST_SEARCHED: usize = 8;

/// A site's *place* is its index in `entries`, which it keeps until any is added, removed or put in order.
#[derive(Debug)]
pub(crate) struct SiteMap<T> {
    entries: Vec<(u64, T)>,
    /// Every site's place, once there have been too many to search. Most maps have none, and are then a word for it.
    places: Option<Box<HashMap<u64, usize>>>,
}

impl<T> Default for SiteMap<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), places: None }
    }
}

impl<T> SiteMap<T> {
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub(crate) fn place(&self, site: u64) -> Option<usize> {
        match &self.places {
            Some(places) => places.get(&site).copied(),
            None => self.entries.iter().position(|&(known, _)| known == site),
        }
    }

    /// The same, with no search if it is still at the place where it was last found.
    #[inline]
    pub(crate) fn place_near(&self, site: u64, last: usize) -> Option<usize> {
        self.entries.get(last).filter(|&&(known, _)| known == site).map(|_| last).or_else(|| self.place(site))
    }

    /// Whatever is at a place now.
    #[inline]
    pub(crate) fn peek(&self, place: usize) -> Option<&(u64, T)> {
        self.entries.get(place)
    }

    #[inline]
    pub(crate) fn at(&mut self, place: usize) -> &mut T {
        &mut self.entries[place].1
    }

    #[inline]
    pub(crate) fn get(&self, site: u64) -> Option<&T> {
        self.place(site).map(|place| &self.entries[place].1)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, site: u64) -> Option<&mut T> {
        self.place(site).map(|place| self.at(place))
    }

    /// Adds a site that it does not have, and returns its place.
    pub(crate) fn add(&mut self, site: u64, value: T) -> usize {
        debug_assert!(self.place(site).is_none());
        let place = self.entries.len();
        if place < MOST_SEARCHED {
            self.entries.reserve_exact(1);
        }
        self.entries.push((site, value));
        match &mut self.places {
            Some(places) => _ = places.insert(site, place),
            None => self.index(),
        }
        place
    }

    pub(crate) fn remove(&mut self, site: u64) {
        let Some(place) = self.place(site) else { return };
        self.entries.swap_remove(place);
        if let Some(places) = &mut self.places {
            places.remove(&site);
            places.extend(self.entries.get(place).map(|&(moved, _)| (moved, place)));
        }
    }

    /// In no order that any decision may depend on.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.entries.iter().map(|(site, value)| (*site, value))
    }

    /// The same, without the sites.
    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().map(|(_, value)| value)
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries.iter_mut().map(|(_, value)| value)
    }

    /// In order of site.
    pub(crate) fn in_order(&mut self) -> impl Iterator<Item = (u64, &mut T)> {
        if !self.entries.is_sorted_by_key(|&(site, _)| site) {
            self.entries.sort_by_cached_key(|&(site, _)| site);
            self.index();
        }
        self.entries.iter_mut().map(|(site, value)| (*site, value))
    }

    fn index(&mut self) {
        let places = || Box::new(self.iter().enumerate().map(|(place, (site, _))| (site, place)).collect());
        self.places = (self.entries.len() > MOST_SEARCHED).then(places);
    }
}

impl<T: Serialize> Serialize for SiteMap<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.entries.serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for SiteMap<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut map = Self { entries: Vec::deserialize(deserializer)?, places: None };
        map.index();
        Ok(map)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::RngExt;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn it_holds_what_an_ordered_map_does() {
        for mut rng in seeded(40) {
            let sites = rng.random_range(1..30);
            let mut map = SiteMap::default();
            let mut plain = BTreeMap::new();
            for step in 0..300 {
                let site = rng.random_range(0..sites);
                assert_eq!(map.get(site), plain.get(&site));
                if plain.remove(&site).is_some() {
                    map.remove(site);
                } else {
                    map.add(site, step);
                    plain.insert(site, step);
                }
                if rng.random_bool(0.1) {
                    assert!(map.in_order().map(|(site, step)| (site, *step)).eq(plain.clone()));
                }
            }
        }
    }
}
