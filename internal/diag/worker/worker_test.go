package worker

import (
	"math/rand/v2"
	"testing"

	"gpu_node_exporter/internal/diag/load/cuda"
)

// The stand-in's matrices are smaller than the periods, so only this sees them repeat.
func TestTheKnownAnswerIsThatOfTheWholeMatrices(t *testing.T) {
	const n = 300
	random := rand.New(rand.NewPCG(3, 4))
	left, right := randomColumns(leftPeriod, n, random), randomColumns(rightPeriod, n, random)
	product := exactProduct(left, right)
	for column := range n {
		for row := range n {
			want := 0
			for k := range n {
				want += int(left[row%leftPeriod][k]) * int(right[column%rightPeriod][k])
			}
			if got := product[column%len(product)][row]; got != float32(want) {
				t.Fatalf("row %d of column %d is %g, want %d", row, column, got, want)
			}
		}
	}
}

func TestInputsAreExact(t *testing.T) {
	if maxInput*maxInput*maxDimension >= 1<<23 || maxInput > 1<<8 {
		t.Error("a sum may not fit FP32, or an input BF16")
	}
	for value, want := range map[float32]uint16{0: 0, 1: 0x3c00, -2: 0xc000, 3: 0x4200, 31: 0x4fc0, -17: 0xcc40} {
		if got := half(value); got != want {
			t.Errorf("%g is %#x, want %#x", value, got, want)
		}
	}
}

func TestABatchIsOddAndShort(t *testing.T) {
	for seconds, want := range map[float64]int{0: maxBatch, 0.0015: maxBatch, 0.022: 5, 0.055: 1, 4: 1} {
		if got := batchSize(seconds); got != want || got%2 != 1 {
			t.Errorf("a product of %g s gives %d, want %d", seconds, got, want)
		}
	}
}

func TestPatternsDifferByAddressAndFlipEveryBit(t *testing.T) {
	seen := map[uint64]bool{}
	for p := pattern(0); p < memoryPasses; p += 2 {
		for i := range int64(4096) {
			if word := p.word(i); seen[word] || word != ^(p+1).word(i) {
				t.Fatalf("word %d of pattern %d has come before, or lacks its complement", i, p)
			}
			seen[p.word(i)] = true
		}
	}
}

// BenchmarkHostWorkOfAPass is what one pattern costs a core, whatever the size of the GPU's memory.
func BenchmarkHostWorkOfAPass(b *testing.B) {
	block := make(cuda.Pinned, maxBlockBytes)
	clear(block)
	for b.Loop() {
		pattern(1).fill(block)
		if m := pattern(1).compare(block, 0, maxBlockBytes); m.words > 0 {
			b.Fatal(m)
		}
	}
}

func BenchmarkKnownAnswer(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	for b.Loop() {
		exactProduct(randomColumns(leftPeriod, maxDimension, random), randomColumns(rightPeriod, maxDimension, random))
	}
}
