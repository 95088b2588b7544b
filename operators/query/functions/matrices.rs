//! Aggregates that are functions of the covariance matrix of several columns.

use super::moments::Moments;
use crate::geometry::{Anchor, Exact, Function, Interval, MatrixKind, Node, NodeId, triangle};
use crate::query::builder::ModelBuilder;
use crate::query::error::QueryError;
use crate::query::rows::compiler::Inputs;

/// A site keeps a sum for each pair of columns, and with more a proof would take longer than shipping the rows.
pub(in crate::query) const MOST_COLUMNS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::query) enum OfMatrix {
    LargestEigenvalue,
    ShareOfTrace,
    Coefficient,
    FromReference,
    FromPoint,
}

/// Some columns, over the rows in which none is NULL.
pub(in crate::query) struct Columns(Moments);

impl Columns {
    pub(in crate::query) fn new(model: &mut ModelBuilder, inputs: &Inputs) -> Result<Self, QueryError> {
        let moments = Moments::new(model, inputs)?;
        for &sum in &moments.values {
            model.centre(moments.count, sum);
        }
        Ok(Self(moments))
    }

    fn len(&self) -> usize {
        self.0.values.len()
    }

    /// The sum of the products of two columns, where `None` is a column of ones.
    fn moment(&self, model: &mut ModelBuilder, first: Option<usize>, second: Option<usize>) -> NodeId {
        match (first, second) {
            (None, None) => self.0.rows,
            (None, Some(only)) | (Some(only), None) => {
                model.node(Node::Deviation { n: self.0.count, x: self.0.values[only] })
            }
            (Some(first), Some(second)) => self.0.codeviation(model, first, second),
        }
    }

    /// A column of ones, and then the columns from `first` on.
    fn bordered(&self, first: usize) -> Vec<Option<usize>> {
        [None].into_iter().chain((first..self.len()).map(Some)).collect()
    }

    /// The entries of some columns' matrix of moments.
    fn moments(&self, model: &mut ModelBuilder, columns: &[Option<usize>]) -> Vec<NodeId> {
        triangle(columns.len()).map(|(row, column)| self.moment(model, columns[row], columns[column])).collect()
    }

    fn mean(&self, model: &mut ModelBuilder, column: usize) -> NodeId {
        let sum = model.total(self.0.values[column]);
        model.node(Node::Div(sum, self.0.rows))
    }

    /// How far each mean is from its coordinate of a point.
    fn offsets(&self, model: &mut ModelBuilder, point: &[NodeId]) -> Vec<NodeId> {
        let offset = |(column, &coordinate): (usize, &NodeId)| {
            let mean = self.mean(model, column);
            model.node(Node::Sub(mean, coordinate))
        };
        point.iter().enumerate().map(offset).collect()
    }

    /// That of the covariance times the number of rows.
    fn largest_of_scatter(&self, model: &mut ModelBuilder) -> NodeId {
        let items = self.moments(model, &self.bordered(0));
        let largest = model.of_matrix(MatrixKind::LargestEigenvalue, self.len() + 1, &items);
        model.node(Node::Bounded(largest, Interval::NOT_NEGATIVE))
    }

    pub(in crate::query) fn largest_eigenvalue(&self, model: &mut ModelBuilder) -> NodeId {
        let largest = self.largest_of_scatter(model);
        model.node(Node::Div(largest, self.0.rows))
    }

    pub(in crate::query) fn share_of_trace(&self, model: &mut ModelBuilder) -> NodeId {
        let largest = self.largest_of_scatter(model);
        let mut trace = self.0.comoment(model, 0, 0);
        for column in 1..self.len() {
            let spread = self.0.comoment(model, column, column);
            trace = model.node(Node::Add(trace, spread));
        }
        let share = model.node(Node::Div(largest, trace));
        model.node(Node::Bounded(share, Interval::new(0.0, 1.0)))
    }

    /// In the least-squares fit of the first column by the others: the weight of the one at `place`, or for 0 the
    /// intercept. That is the mean of the first, less the weights times the others' means.
    pub(in crate::query) fn coefficient(&self, model: &mut ModelBuilder, place: usize) -> NodeId {
        let predictors = self.bordered(1);
        let mut items = self.moments(model, &predictors);
        for &predictor in &predictors {
            items.push(match predictor {
                Some(column) if place == 0 => self.mean(model, column),
                _ => model.constant(f64::from(predictor == Some(place))),
            });
        }
        for &predictor in &predictors {
            items.push(self.moment(model, predictor, Some(0)));
        }
        let product = model.of_matrix(MatrixKind::InverseProduct, predictors.len(), &items);
        if place > 0 {
            return product;
        }
        let mean = self.mean(model, 0);
        model.node(Node::Sub(mean, product))
    }

    /// The Mahalanobis distance from the rows' mean to a point, by their own covariance.
    pub(in crate::query) fn distance_to_point(&self, model: &mut ModelBuilder, point: &[NodeId]) -> NodeId {
        let mut items = self.moments(model, &self.bordered(0));
        items.push(model.constant(0.0));
        items.extend(self.offsets(model, point));
        let by_scatter = model.of_matrix(MatrixKind::InverseNorm, self.len() + 1, &items);
        let root = model.sqrt(self.0.rows);
        model.node(Node::Mul(by_scatter, root))
    }

    /// The same to some other rows' mean, by their covariance. `fitted` is as [`fit`] gives it.
    pub(in crate::query) fn distance_to_fit(&self, model: &mut ModelBuilder, fitted: &[f64]) -> NodeId {
        let constants: Vec<NodeId> = fitted.iter().map(|&value| model.constant(value)).collect();
        let (means, covariances) = constants.split_at(self.len());
        let items = [covariances, &self.offsets(model, means)].concat();
        model.of_matrix(MatrixKind::InverseNorm, self.len(), &items)
    }
}

/// Given the function of a largest eigenvalue at some sums: the means of its columns, and then the upper triangle of
/// their covariance.
pub(in crate::query) fn fit(function: &Function, sums: &[Exact], anchor: &Anchor) -> Vec<f64> {
    let lists =
        function.nodes.iter().filter_map(|node| if let Node::Matrix(_, list) = *node { Some(list) } else { None });
    let of_item = |item: NodeId| match function.nodes[item] {
        Node::Deviation { n, x } => Some(sums[x].divided_by(sums[n].value())),
        Node::CoDeviation { n, .. } => Some(anchor.values[item] / sums[n].value()),
        _ => None,
    };
    lists.flat_map(|list| function.items(list)).filter_map(of_item).collect()
}
