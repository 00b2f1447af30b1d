template <class R> struct alignas(2 * sizeof(R)) complex {
  R _re, _im;

  complex() = default;
  __device__ constexpr complex(R re, R im = 0) : _re(re), _im(im) {}
  template <class S> __device__ constexpr complex(complex<S> z) : _re(z._re), _im(z._im) {}

  __device__ R real() const { return _re; }
  __device__ R imag() const { return _im; }
  __device__ complex operator-() const { return {-_re, -_im}; }
  __device__ complex &operator+=(complex y) { return *this = *this + y; }
  __device__ complex &operator-=(complex y) { return *this = *this - y; }
  __device__ complex &operator*=(complex y) { return *this = *this * y; }
  __device__ complex &operator/=(complex y) { return *this = *this / y; }

  friend __device__ bool operator==(complex x, complex y) { return x._re == y._re && x._im == y._im; }
  friend __device__ bool operator!=(complex x, complex y) { return !(x == y); }
  friend __device__ complex operator+(complex x, complex y) { return {x._re + y._re, x._im + y._im}; }
  friend __device__ complex operator-(complex x, complex y) { return {x._re - y._re, x._im - y._im}; }

  friend __device__ complex operator*(complex x, complex y) {
    return {x._re * y._re - x._im * y._im, x._re * y._im + x._im * y._re};
  }

  friend __device__ complex operator/(complex x, complex y) {
    const R size = abs(y);
    const complex turned = x * complex(y._re / size, -y._im / size);
    return {turned._re / size, turned._im / size};
  }

  friend __device__ R abs(complex z) { return hypot(z._re, z._im); }
  friend __device__ R arg(complex z) { return atan2(z._im, z._re); }
  friend __device__ R norm(complex z) { return z._re * z._re + z._im * z._im; }
  friend __device__ complex conj(complex z) { return {z._re, -z._im}; }
  friend __device__ complex exp(complex z) { return {exp(z._re) * cos(z._im), exp(z._re) * sin(z._im)}; }
  friend __device__ complex log(complex z) { return {log(abs(z)), arg(z)}; }
};

// A `raw` parameter, which the user's code indexes itself.
template <class Element> struct _Raw {
  Element *_start;
  long long _size;

  __device__ Element &operator[](long long index) const { return _start[index]; }
  __device__ long long size() const { return _size; }
};

// Some axes, and the strides of several operands along them.
template <int AXES, int OPERANDS> struct _Walk {
  long long _size, _shape[AXES], _strides[AXES][OPERANDS];

  __device__ long long size() const { return _size; }

  // Moves each operand's offset to a flat position.
  __device__ void _advance(long long position, long long *offsets) const {
#pragma unroll
    for (int axis = AXES - 1; axis >= 0; --axis) {
      const long long above = axis == 0 ? 0 : position / _shape[axis];
#pragma unroll
      for (int k = 0; k < OPERANDS; ++k) offsets[k] += (position - above * _shape[axis]) * _strides[axis][k];
      position = above;
    }
  }
};

struct _Count {
  long long _size;

  __device__ long long size() const { return _size; }
};
