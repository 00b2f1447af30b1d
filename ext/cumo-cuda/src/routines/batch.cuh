// A group of threads works on each matrix. The steps are those of cumo-dense's batches, which explains them,
// but a warp makes several of Jacobi's rotations at once.
enum { SOLVE, DETERMINANT, LOG_DETERMINANT, CHOLESKY, QR, EIGH, SVD };
enum { SOUND, SMALL_PIVOT, FAILED };

using T = Element;
using Pair = Complex<double>;

constexpr int MOST_SWEEPS = 60;
constexpr double PRECISION = 0x1p-52, NEGLIGIBLE = PRECISION / 16, LEAST_NORMAL = 0x1p-1022, SOUND_PIVOT = 1.5e-8;

DEVICE double real_part(double x) { return x; }
DEVICE double real_part(Pair x) { return x.re; }
DEVICE double conjugate(double x) { return x; }
DEVICE Pair conjugate(Pair x) { return {x.re, -x.im}; }
DEVICE double weight(double x) { return fabs(x); }
DEVICE double weight(Pair x) { return fabs(x.re) + fabs(x.im); }
DEVICE double square(double x) { return x * x; }
DEVICE double square(Pair x) { return x.re * x.re + x.im * x.im; }
DEVICE double modulus(double x) { return fabs(x); }
DEVICE double modulus(Pair x) { return complex::abs(x); }
DEVICE double inverse(double x) { return 1 / x; }
DEVICE Pair inverse(Pair x) { return complex::div(Pair(1, 0), x); }
DEVICE double over(double x, double y) { return x / y; }
DEVICE Pair over(Pair x, double y) { return {x.re / y, x.im / y}; }
DEVICE T number(double x) { return same_bits<T>(x); }
DEVICE T phase(T x) { return weight(x) == 0 ? number(1) : over(x, modulus(x)); }

#define SHARED(i, first, end) for (int i = (first) + (int)(threadIdx.x % GROUP); i < (end); i += GROUP)

DEVICE bool leads() { return threadIdx.x % GROUP == 0; }
DEVICE void meet() { if (GROUP > 1) __syncwarp(); }
DEVICE bool all_have(bool own) { return GROUP > 1 ? __all_sync(ALL_LANES, own) : own; }

template <class V> DEVICE V total(V own) {
  if (GROUP > 1) EACH(round, 5) own = own + from_partner(own, 1 << round);
  return own;
}

DEVICE double greatest(double own) {
  if (GROUP > 1) EACH(round, 5) own = fmax(own, from_partner(own, 1 << round));
  return own;
}

// Fills `height` rows of `width`, and says whether all of it is finite.
template <class Entry> DEVICE bool fill(T *elements, int height, int width, Entry entry) {
  bool is_finite = true;
  meet();
  for (int i = 0; i < height; ++i) SHARED(j, 0, width) {
    const T element = entry(i, j);
    elements[i * width + j] = element, is_finite &= isfinite(weight(element));
  }
  meet();
  return all_have(is_finite);
}

DEVICE void fill_identity(T *elements, int height, int width) {
  fill(elements, height, width, [](int i, int j) { return number(i == j); });
}

struct Task {
  int m, n, columns;
  const T *matrix, *sides;
  T *fields[3], *scratch;
};

DEVICE double eliminate(T *rows, int n, int width) {
  double sign = 1;
  for (int k = 0; k < n; ++k) {
    int best = k;
    double most = 0;
    for (int i = k; i < n; ++i) {
      const double own = weight(rows[i * width + k]);
      if (own > most || own != own) best = i, most = own;
    }
    meet();
    if (best != k) {
      SHARED(j, k, width) {
        const T moved = rows[k * width + j];
        rows[k * width + j] = rows[best * width + j], rows[best * width + j] = moved;
      }
      sign = -sign;
    }
    meet();
    const T reciprocal = most == 0 ? number(0) : inverse(rows[k * width + k]);
    SHARED(j, k + 1, width) {
      const T head = rows[k * width + j];
      for (int i = k + 1; i < n; ++i) rows[i * width + j] = rows[i * width + j] - rows[i * width + k] * reciprocal * head;
    }
    meet();
  }
  return sign;
}

DEVICE int solve(const Task &task) {
  const int n = task.n, columns = task.columns, width = n + columns;
  T *rows = task.scratch;
  fill(rows, n, width, [&](int i, int j) {
    return j < n ? task.matrix[i * n + j] : task.sides ? task.sides[i * columns + j - n] : number(i + n == j);
  });
  eliminate(rows, n, width);
  bool is_sound = true, is_finite = true;
  SHARED(k, 0, n) {
    const double pivot = weight(rows[k * width + k]);
    for (int i = 0; i < n; ++i) is_sound &= !(pivot <= SOUND_PIVOT * weight(task.matrix[i * n + k]));
    is_finite &= isfinite(pivot);
  }
  SHARED(column, n, width) for (int k = n - 1; k >= 0; --k) {
    T rest = rows[k * width + column];
    for (int j = k + 1; j < n; ++j) rest = rest - rows[k * width + j] * rows[j * width + column];
    rows[k * width + column] = rest * inverse(rows[k * width + k]);
  }
  is_finite &= fill(task.fields[0], n, columns, [&](int i, int j) { return rows[i * width + n + j]; });
  return !all_have(is_finite) ? FAILED : all_have(is_sound) ? SOUND : SMALL_PIVOT;
}

DEVICE int determinant(const Task &task) {
  const int n = task.n;
  fill(task.scratch, n, n, [&](int i, int j) { return task.matrix[i * n + j]; });
  T product = number(eliminate(task.scratch, n, n));
  double logarithm = 0;
  bool stays_normal = true, has_zero = false;
  for (int k = 0; k < n; ++k) {
    const T pivot = task.scratch[k * n + k];
    product = product * (WORK == DETERMINANT || weight(pivot) == 0 ? pivot : phase(pivot));
    if (WORK == LOG_DETERMINANT) logarithm += log(modulus(pivot));
    stays_normal &= isfinite(weight(product)) && weight(product) >= LEAST_NORMAL, has_zero |= weight(pivot) == 0;
  }
  if (leads()) *task.fields[0] = product + number(0);
  if (WORK == DETERMINANT) return stays_normal || (has_zero && weight(product) == 0) ? SOUND : FAILED;
  if (leads()) *task.fields[1] = number(logarithm);
  return logarithm < 0 || isfinite(logarithm) ? SOUND : FAILED;
}

DEVICE int cholesky(const Task &task) {
  const int n = task.n;
  T *rows = task.scratch;
  bool is_definite = true;
  fill(rows, n, n, [&](int i, int j) { return j >= i ? task.matrix[j * n + i] : number(0); });
  for (int k = 0; k < n; ++k) {
    T *head = rows + k * n;
    const double root = sqrt(real_part(head[k])), reciprocal = 1 / root;
    is_definite &= root > 0 && isfinite(root);
    meet();
    SHARED(j, k, n) head[j] = j == k ? number(root) : head[j] * reciprocal;
    meet();
    SHARED(j, k + 1, n) for (int i = k + 1; i <= j; ++i) rows[i * n + j] = rows[i * n + j] - conjugate(head[i]) * head[j];
    meet();
  }
  fill(task.fields[0], n, n, [&](int i, int j) { return rows[j * n + i]; });
  return is_definite ? SOUND : FAILED;
}

// The reflector's first element stands for a 1.
DEVICE void reflect(const T *reflector, T scale, T *column, int len) {
  T share = number(0);
  SHARED(i, 0, len) share = share + (i == 0 ? column[0] : conjugate(reflector[i]) * column[i]);
  share = total(share) * scale;
  SHARED(i, 0, len) column[i] = column[i] - (i == 0 ? share : share * reflector[i]);
}

DEVICE void householder(T *packed, int m, int n, T *scales, T *q, int columns) {
  for (int k = 0; k < least(m, n); ++k) {
    meet();
    T *own = packed + k * m + k;
    const T head = own[0];
    double most = LEAST_NORMAL, squares = 0;
    bool is_reduced = true;
    SHARED(i, 0, m - k) most = fmax(most, weight(own[i])), is_reduced &= i == 0 || weight(own[i]) == 0;
    if (leads()) scales[k] = number(0);
    if (all_have(is_reduced)) continue;
    most = greatest(most);
    const double unit = 1 / most, lead = modulus(head);
    SHARED(i, 0, m - k) squares += square(own[i] * unit);
    const double length = sqrt(total(squares)) * most;
    const T reciprocal = conjugate(phase(head)) * (1 / ((lead + length) * unit)), scale = number((lead + length) / length);
    meet();
    SHARED(i, 0, m - k) own[i] = i == 0 ? phase(head) * -length : own[i] * unit * reciprocal;
    if (leads()) scales[k] = scale;
    for (int j = k + 1; j < n; ++j) reflect(own, scale, packed + j * m + k, m - k);
  }
  fill_identity(q, columns, m);
  for (int k = least(m, n) - 1; k >= 0; --k) {
    for (int j = k; j < columns; ++j) reflect(packed + k * m + k, scales[k], q + j * m + k, m - k);
    meet();
  }
}

DEVICE int qr(const Task &task) {
  const int m = task.m, n = task.n, columns = task.columns;
  T *packed = task.scratch, *basis = packed + m * n, *scales = basis + m * columns;
  fill(packed, n, m, [&](int j, int i) { return task.matrix[i * n + j]; });
  householder(packed, m, n, scales, basis, columns);
  bool is_finite = fill(task.fields[0], m, columns, [&](int i, int j) { return basis[j * m + i]; });
  is_finite &= fill(task.fields[1], columns ? columns : m, n, [&](int i, int j) { return i <= j ? packed[j * m + i] : number(0); });
  return is_finite ? SOUND : FAILED;
}

// The `size` threads of a group that rotate one pair of columns. Teams start at different rows, and so in different banks.
struct Team {
  int size;

  DEVICE bool leads() const { return GROUP == 1 || (threadIdx.x & (size - 1)) == 0; }

  template <class Visit> DEVICE void share(int len, Visit visit) const {
    const int member = GROUP == 1 ? 0 : threadIdx.x & (size - 1), skew = (threadIdx.x % GROUP - member) % len;
    for (int i = member; i < len; i += size) visit(i + skew < len ? i + skew : i + skew - len);
  }

  template <class V> DEVICE V total(V own) const {
    for (int distance = 1; distance < size; distance *= 2) own = own + from_partner(own, distance);
    return own;
  }
};

struct Rotation {
  double cos, moved;
  T sin;

  DEVICE Rotation(double first, double second, T between) {
    const double half_gap = (second - first) / 2, coupling = square(between);
    const double ratio = 1 / (half_gap + copysign(sqrt(half_gap * half_gap + coupling), half_gap));
    cos = 1 / sqrt(1 + coupling * ratio * ratio), sin = between * (ratio * cos), moved = coupling * ratio;
  }

  DEVICE void mix(T &first, T &second, T sine) const {
    const T x = first, y = second;
    first = x * cos - conjugate(sine) * y, second = sine * x + y * cos;
  }

  DEVICE void turn(Team team, T *columns, int len, int p, int q) const {
    team.share(len, [&](int i) { mix(columns[p * len + i], columns[q * len + i], sin); });
  }

  DEVICE void turn_rows(Team team, T *columns, int len, int p, int q) const {
    team.share(len, [&](int j) { mix(columns[j * len + p], columns[j * len + q], conjugate(sin)); });
  }
};

// A warp takes the pairs as the rounds of a tournament, in which no two share a column. An idle team gets p = q.
template <class Rotate> DEVICE bool sweep(int n, Rotate rotate) {
  const int pairs = (n + 1) / 2, rounds = 2 * pairs - 1;
  Team team{GROUP};
  while (team.size > 1 && team.size * pairs > GROUP) team.size /= 2;
  bool is_done = false;
#pragma unroll 1
  for (int count = 0; count < MOST_SWEEPS && !is_done; ++count) {
    is_done = true;
    if (GROUP == 1) for (int p = 0; p < n; ++p) for (int q = p + 1; q < n; ++q) is_done &= !rotate(team, p, q);
    else for (int round = 0; round < rounds; ++round) for (int first = 0; first < pairs; first += GROUP) {
      const int pair = first + threadIdx.x % GROUP / team.size;
      const int one = pair == 0 ? rounds : (round + pair) % rounds, other = (round + rounds - pair) % rounds;
      const bool is_busy = pair < pairs && one < n;
      is_done &= !rotate(team, is_busy ? min(one, other) : 0, is_busy ? max(one, other) : 0);
      meet();
    }
    is_done = all_have(is_done);
  }
  return is_done;
}

DEVICE double normalize(T *elements, int len) {
  double most = LEAST_NORMAL;
  SHARED(i, 0, len) most = fmax(most, weight(elements[i]));
  const double factor = scalbn(1.0, ilogb(greatest(most))), reciprocal = 1 / factor;
  SHARED(i, 0, len) elements[i] = elements[i] * reciprocal;
  meet();
  return factor;
}

template <class Key> DEVICE int rank(int n, int own, Key key) {
  int place = 0;
  for (int other = 0; other < n; ++other) place += key(other) < key(own) || (other < own && key(other) == key(own));
  return place;
}

DEVICE int eigh(const Task &task) {
  const int n = task.n, columns = task.columns;
  T *work = task.scratch, *basis = work + n * n;
  const bool is_finite = fill(work, n, n, [&](int j, int i) {
    return i < j ? conjugate(task.matrix[j * n + i]) : i == j ? number(real_part(task.matrix[i * n + j])) : task.matrix[i * n + j];
  });
  if (!is_finite) return FAILED;
  const double factor = normalize(work, n * n);
  fill_identity(basis, columns, n);
  bool is_sound = sweep(n, [&](Team team, int p, int q) {
    const double first = real_part(work[p * n + p]), second = real_part(work[q * n + q]);
    const T between = work[q * n + p];
    const bool turns = p != q && weight(between) > NEGLIGIBLE;
    if (all_have(!turns)) return false;
    const Rotation rotation(first, second, between);
    meet();
    if (turns) rotation.turn(team, work, n, p, q);
    if (turns && columns > 0) rotation.turn(team, basis, n, p, q);
    meet();
    if (turns) rotation.turn_rows(team, work, n, p, q);
    meet();
    if (turns && team.leads()) {
      work[p * n + p] = number(first - rotation.moved), work[q * n + q] = number(second + rotation.moved);
      work[p * n + q] = work[q * n + p] = number(0);
    }
    return turns;
  });
  const auto value = [&](int j) { return real_part(work[j * n + j]); };
  SHARED(j, 0, n) {
    const int place = rank(n, j, value);
    task.fields[0][place] = number(value(j) * factor), is_sound &= isfinite(value(j) * factor);
    for (int i = 0; i < columns; ++i) task.fields[1][i * n + place] = basis[j * n + i];
  }
  return all_have(is_sound) ? SOUND : FAILED;
}

DEVICE int svd(const Task &task) {
  const int m = task.m, n = task.n, columns = task.columns;
  T *work = task.scratch, *left = work + m * n, *right = left + m * columns, *sorted = right + n * n;
  T *lengths = sorted + m * n, *scales = lengths + n;
  if (!fill(work, n, m, [&](int j, int i) { return task.matrix[i * n + j]; })) return FAILED;
  const double factor = normalize(work, m * n), tolerance = m * PRECISION * PRECISION;
  fill_identity(right, n, n);
  bool is_sound = sweep(n, [&](Team team, int p, int q) {
    T between = number(0);
    double first = 0, second = 0;
    if (p != q) team.share(m, [&](int i) {
      const T x = work[p * m + i], y = work[q * m + i];
      between = between + conjugate(x) * y, first += square(x), second += square(y);
    });
    between = team.total(between), first = team.total(first), second = team.total(second);
    if (square(between) <= tolerance * first * second || fmin(first, second) <= NEGLIGIBLE * NEGLIGIBLE) return false;
    const Rotation rotation(first, second, between);
    rotation.turn(team, work, m, p, q);
    if (columns > 0) rotation.turn(team, right, n, p, q);
    return true;
  });
  for (int j = 0; j < n; ++j) {
    double squares = 0;
    SHARED(i, 0, m) squares += square(work[j * m + i]);
    const double length = sqrt(total(squares));
    if (leads()) lengths[j] = number(length);
    is_sound &= isfinite(length * factor);
  }
  meet();
  for (int j = 0; j < n; ++j) {
    const int place = rank(n, j, [&](int other) { return -real_part(lengths[other]); });
    if (leads()) task.fields[0][place] = lengths[j] * factor;
    if (columns == 0) continue;
    SHARED(i, 0, m) sorted[place * m + i] = work[j * m + i];
    SHARED(i, 0, n) task.fields[2][place * n + i] = conjugate(right[j * n + i]);
  }
  if (columns > 0) {
    householder(sorted, m, n, scales, left, columns);
    fill(task.fields[1], m, columns, [&](int i, int j) { return j < n ? left[j * m + i] * phase(sorted[j * m + j]) : left[j * m + i]; });
  }
  return is_sound ? SOUND : FAILED;
}

struct Sizes { u64 count, m, n, columns, scratch, fields[3]; };
struct Blocks { const T *matrices, *sides; T *scratch, *output; };

KERNEL(BLOCK) solve_batch(Sizes sizes, Blocks blocks) {
  const u64 group = ((u64)blockIdx.x * BLOCK + threadIdx.x) / GROUP;
  T own_scratch[SCRATCH];
  extern __shared__ T shared_scratch[];
  for (u64 index = group; index < sizes.count; index += (u64)gridDim.x * BLOCK / GROUP) {
    Task task = GROUP == 1 ? Task{M, N, COLUMNS} : Task{(int)sizes.m, (int)sizes.n, (int)sizes.columns};
    task.matrix = blocks.matrices + index * task.m * task.n;
    task.sides = blocks.sides ? blocks.sides + index * task.n * task.columns : nullptr;
    task.scratch = GROUP == 1 ? own_scratch : BLOCK == GROUP ? shared_scratch : blocks.scratch + group * sizes.scratch;
    T *part = blocks.output;
    EACH(field, 3) task.fields[field] = part + index * sizes.fields[field], part += sizes.count * sizes.fields[field];
    const int status = WORK == SOLVE ? solve(task) : WORK == CHOLESKY ? cholesky(task) : WORK == QR ? qr(task)
                       : WORK == EIGH ? eigh(task) : WORK == SVD ? svd(task) : determinant(task);
    if (leads()) part[index] = number(status);
  }
}
