#include <algorithm>
#include <cmath>

#include "core/floats.hpp"
#include "graph/host/passes.hpp"
#include "graph/host/real.hpp"

namespace allfold::graph {
namespace {

/// Works through one feature at a time, with its partner if the message is a rotation.
template <class T>
class Reference {
 public:
  Reference(const EdgeList& edges, const Task& task)
      : edges_{edges},
        task_{task},
        parts_{task.mul == Mul::rotate ? 2U : 1U},
        degrees_(task.width == 0 ? 0 : edges.shape().rows) {
    if (task.width == 0) return;
    for (std::size_t edge = 0; edge < edges.size(); ++edge) ++degrees_[edges.row(edge)];
  }

  void forward() {
    for_each_feature([&] {
      std::vector<Parts> sums(degrees_.size()), squares(sums), highs(sums), lows(sums);
      for (std::size_t row = 0; row < sums.size(); ++row) {
        lows[row].fill(first_minimum<Real>(task_, degrees_[row] != 0));
        highs[row].fill(0 - lows[row][0]);
      }
      for (std::size_t edge = 0; edge < edges_.size(); ++edge) {
        const Edge e = load_edge(edge);
        for (unsigned i = 0; i < parts_; ++i) {
          const Real message = e.weight * e.product[i];
          Real& high = highs[e.row][i];
          Real& low = lows[e.row][i];
          sums[e.row][i] += task_.aggregate != Aggregate::shares ? message
                            : wins(e, i, max_slot)               ? 1
                                                                 : 0;
          squares[e.row][i] += task_.conventions.squares_messages ? message * message
                               : task_.mul == Mul::add            ? e.weight * square(e, i)
                                                                  : message * e.product[i];
          high = std::isnan(high) || high > message ? high : message;
          low = std::isnan(low) || low < message ? low : message;
        }
      }
      if (task_.aggregate == Aggregate::shares) return store_shares(sums);
      if (task_.aggregate == Aggregate::mean) {
        for (std::size_t row = 0; row < sums.size(); ++row) {
          for (Real& sum : sums[row]) sum /= degree(row);
        }
      }
      store(task_.aggregate == Aggregate::min   ? lows
            : task_.aggregate == Aggregate::max ? highs
                                                : sums,
            task_.out[sum_slot]);
      store(squares, task_.out[squares_slot]);
      store(highs, task_.out[max_slot]);
      store(lows, task_.out[min_slot]);
    });
  }

  void backward() {
    std::vector<Real> of_weight(edges_.size() * task_.heads);
    for_each_feature([&] {
      std::vector<Parts> of_input(edges_.shape().columns),
          of_relation(edges_.shape().relations + 1);
      for (std::size_t edge = 0; edge < edges_.size(); ++edge) {
        of_weight[edge * task_.heads + head()] += send_back(
            load_edge(edge), of_input[edges_.column(edge)], of_relation[edges_.relation(edge)]);
      }
      store(of_input, task_.input_gradient);
      of_relation.pop_back();  // It is for a graph without types.
      store(of_relation, task_.relation_gradient);
    });
    if (task_.weight_gradient == nullptr) return;
    std::ranges::transform(of_weight, reinterpret_cast<T*>(task_.weight_gradient), round_to<T>);
  }

 private:
  using Real = RealOf<T>;
  using Parts = std::array<Real, 2>;

  struct Edge {
    std::size_t row;
    Real weight;
    Parts x, r, product;
  };

  template <class Work>
  void for_each_feature(const Work& work) {
    const std::size_t half = task_.rotation_width / 2;
    for (std::size_t feature = 0; feature < task_.width; ++feature) {
      features_ = {feature, feature + half};
      if (parts_ == 1 || feature % task_.rotation_width < half) work();
    }
  }

  [[nodiscard]] std::size_t head() const { return features_[0] / (task_.width / task_.heads); }

  void store_shares(std::vector<Parts>& ties) const {
    for (std::size_t row = 0; row < ties.size(); ++row) {
      for (unsigned i = 0; i < parts_; ++i)
        ties[row][i] = load(task_.out_gradient[max_slot], row)[i] / std::max<Real>(ties[row][i], 1);
    }
    store(ties, task_.out[sum_slot]);
  }

  [[nodiscard]] bool wins(const Edge& e, unsigned i, Slot slot) const {
    return static_cast<Real>(round_to<T>(e.weight * e.product[i])) ==
           load(task_.out[slot], e.row)[i];
  }

  Parts load(const std::byte* matrix, std::size_t row) const {
    if (matrix == nullptr) return {1, 1};
    const T* values = reinterpret_cast<const T*>(matrix) + row * task_.width;
    return {static_cast<Real>(values[features_[0]]), static_cast<Real>(values[features_[1]])};
  }

  void store(const std::vector<Parts>& rows, std::byte* matrix) const {
    for (std::size_t row = 0; row < rows.size() && matrix != nullptr; ++row) {
      for (unsigned i = 0; i < parts_; ++i) {
        reinterpret_cast<T*>(matrix)[row * task_.width + features_[i]] = round_to<T>(rows[row][i]);
      }
    }
  }

  [[nodiscard]] Real degree(std::size_t row) const {
    return static_cast<Real>(std::max<std::size_t>(degrees_[row], 1));
  }

  [[nodiscard]] Edge load_edge(std::size_t edge) const {
    const auto* weights = reinterpret_cast<const T*>(task_.weight);
    const Parts x = load(task_.input, edges_.column(edge));
    const Parts r = load(task_.relation, edges_.relation(edge));
    Parts product{task_.mul == Mul::add ? r[0] + x[0] : r[0] * x[0], 0};
    if (parts_ == 2) product = {x[0] * r[0] - x[1] * r[1], x[0] * r[1] + x[1] * r[0]};
    return {edges_.row(edge),
            weights == nullptr ? 1 : static_cast<Real>(weights[edge * task_.heads + head()]), x, r,
            product};
  }

  [[nodiscard]] Real square(const Edge& e, unsigned i) const {
    return task_.mul == Mul::add ? e.r[i] * e.r[i] + e.x[i] * e.x[i] : e.product[i] * e.product[i];
  }

  /// The gradient of one part of the edge's message.
  [[nodiscard]] Real incoming(const Edge& e, unsigned i) const {
    const auto gradient = [&](Slot slot) { return load(task_.out_gradient[slot], e.row)[i]; };
    const auto if_winner = [&](Slot slot) -> Real { return wins(e, i, slot) ? gradient(slot) : 0; };
    if (task_.aggregate == Aggregate::add) return gradient(sum_slot);
    if (task_.aggregate == Aggregate::mean) return gradient(sum_slot) / degree(e.row);
    if (task_.aggregate != Aggregate::pna) return if_winner(sum_slot);
    return gradient(sum_slot) + if_winner(max_slot) + if_winner(min_slot);
  }

  /// Adds to both gradients, and gives the weight's.
  Real send_back(const Edge& e, Parts& of_x, Parts& of_r) const {
    Real of_weight = 0;
    Parts g{};
    for (unsigned i = 0; i < parts_; ++i) {
      g[i] = incoming(e, i);
      of_weight += g[i] * e.product[i];
      if (task_.aggregate != Aggregate::pna) continue;
      const Real of_square = load(task_.out_gradient[squares_slot], e.row)[i];
      if (of_square == 0) continue;  // An infinite message would make it NaN.
      if (task_.conventions.squares_messages) {
        const Real of_message = 2 * of_square * e.weight * e.product[i];
        of_weight += of_message * e.product[i];
        g[i] += of_message;
        continue;
      }
      of_weight += of_square * square(e, i);
      if (task_.mul == Mul::add) {
        of_x[i] += 2 * e.weight * of_square * e.x[i];
        of_r[i] += 2 * e.weight * of_square * e.r[i];
      } else {
        g[i] += 2 * of_square * e.product[i];
      }
    }
    const auto add_to = [&](Parts& sum, const Parts& other) {
      if (parts_ == 1) sum[0] += e.weight * g[0] * (task_.mul == Mul::add ? 1 : other[0]);
      if (parts_ == 1) return;
      sum[0] += e.weight * (g[0] * other[0] + g[1] * other[1]);
      sum[1] += e.weight * (g[1] * other[0] - g[0] * other[1]);
    };
    add_to(of_x, e.r);
    add_to(of_r, e.x);
    return of_weight;
  }

  const EdgeList& edges_;
  const Task& task_;
  unsigned parts_;
  std::vector<std::size_t> degrees_;
  std::array<std::size_t, 2> features_{};
};

}  // namespace

void reference_forward(const EdgeList& edges, const Task& task) {
  with_float(task.type, [&]<class T>(T /*zero*/) { Reference<T>{edges, task}.forward(); });
}

void reference_backward(const EdgeList& edges, const Task& task) {
  with_float(task.type, [&]<class T>(T /*zero*/) { Reference<T>{edges, task}.backward(); });
}

}  // namespace allfold::graph
