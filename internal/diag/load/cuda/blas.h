// The part of cuBLAS that we need, as cublas_api.h and library_types.h have it from version 11 on.
#pragma once
#include "driver.h"

typedef unsigned int cublasStatus_t, cublasOperation_t, cublasComputeType_t, cudaDataType;
typedef int cublasGemmAlgo_t;
typedef struct cublasContext *cublasHandle_t;

enum {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_ARCH_MISMATCH = 8,
  CUBLAS_STATUS_NOT_SUPPORTED = 15,
  CUBLAS_OP_N = 0,
  CUBLAS_OP_T = 1,
  CUBLAS_GEMM_DEFAULT = -1,
  CUBLAS_COMPUTE_32F = 68,
  CUDA_R_32F = 0,
  CUDA_R_16F = 2,
};

#define BLAS_CALLS(X)                                                                                                     \
  X(cublasCreate_v2, (cublasHandle_t * handle), (handle))                                                                 \
  X(cublasSetStream_v2, (cublasHandle_t handle, CUstream stream), (handle, stream))                                       \
  X(cublasSasum_v2, (cublasHandle_t handle, int n, const float *x, int step, float *sum), (handle, n, x, step, sum))      \
  X(cublasGemmEx,                                                                                                         \
    (cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const void *alpha,       \
     const void *a, cudaDataType type_a, int lda, const void *b, cudaDataType type_b, int ldb, const void *beta, void *c, \
     cudaDataType type_c, int ldc, cublasComputeType_t compute, cublasGemmAlgo_t algorithm),                              \
    (handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, b, type_b, ldb, beta, c, type_c, ldc, compute, algorithm))

BLAS_CALLS(WRAP)
LOADER(load_blas, BLAS_CALLS)

// These two turn the GPU's addresses into pointers, which Go's collector must never see.

static inline cublasStatus_t add_product(cublasHandle_t handle, cudaDataType type, int n, float alpha, CUdeviceptr a, CUdeviceptr b, CUdeviceptr c) {
  const float beta = 1;
  return cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, n, n, n, &alpha, (void *)a, type, n, (void *)b, type, n, &beta, (void *)c,
                      CUDA_R_32F, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

static inline cublasStatus_t sum_magnitudes(cublasHandle_t handle, int n, CUdeviceptr x, float *sum) {
  return cublasSasum_v2(handle, n, (float *)x, 1, sum);
}
