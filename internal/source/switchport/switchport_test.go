package switchport

import (
	"encoding/binary"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"gpu_node_exporter/internal/model"
)

func TestSizesAreTheKernels(t *testing.T) {
	if packet, h, r := binary.Size(smp{}), binary.Size(header{}), unsafe.Sizeof(registration{}); packet != 256 || h != 64 || r != registerAgent>>16&0x3fff {
		t.Errorf("a packet has %d bytes, its header %d and a registration %d", packet, h, r)
	}
}

func TestOnlyAGoodAnswerToTheQueryCounts(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*smp)
		good   bool
	}{
		"the kernel's half of the id": {func(p *smp) { p.Transaction |= 7 << 32 }, true},
		"a refusal":                   {func(p *smp) { p.Status |= 0x0c }, false},
		"another attribute":           {func(p *smp) { p.Attribute = nodeDescription }, false},
		"another query":               {func(p *smp) { p.Transaction++ }, false},
		"the request itself":          {func(p *smp) { p.Method = methodGet }, false},
	} {
		answer := newGet(nodeInfo, 1)
		answer.Method, answer.Status = methodGetResponse, returning
		c.change(&answer)
		if err := answer.answers(newGet(nodeInfo, 1)); (err == nil) != c.good {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func port(state string, losses ...float64) *model.RDMAReading {
	p := model.Port{Number: "1", State: state, LinkLayer: model.LinkLayerInfiniBand, Counters: map[string]float64{}}
	for _, count := range losses {
		p.Counters["link_downed"] = count
	}
	return &model.RDMAReading{Devices: []*model.RDMADevice{{Name: "mlx5_0", Ports: []model.Port{p}}}}
}

func TestALinkIsAskedOnce(t *testing.T) {
	up := func(losses ...float64) *model.RDMAReading { return port(model.PortActive, losses...) }
	stuck := &model.RDMAReading{Failures: model.Failures{Failure: &model.Problem{}}}
	for name, c := range map[string]struct {
		readings []*model.RDMAReading
		err      error
		want     int
	}{
		"while it stays up":              {[]*model.RDMAReading{port(model.PortInit, 0), up(0), up(0)}, nil, 1},
		"never while it is down":         {[]*model.RDMAReading{port(model.PortDown, 0), port(model.PortDown, 1)}, nil, 0},
		"again when it has been down":    {[]*model.RDMAReading{up(0), port(model.PortDown, 1), up(1), up(1)}, nil, 2},
		"again after a loss in between":  {[]*model.RDMAReading{up(0), up(), up(1), up(1)}, nil, 2},
		"again when its driver is back":  {[]*model.RDMAReading{up(0), {}, up(0)}, nil, 2},
		"not again for a failed read":    {[]*model.RDMAReading{up(), up(3), port(""), stuck, up(), up(3)}, nil, 1},
		"not again after a timeout":      {[]*model.RDMAReading{up(0), up(0), up(0)}, errNoAnswer, 1},
		"again if nothing could be sent": {[]*model.RDMAReading{up(0), up(0), up(0)}, errNoDevice, 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			asked := 0
			s := newSource(func(string, string) (model.SwitchPort, error) { asked++; return model.SwitchPort{}, c.err })
			for _, reading := range c.readings {
				s.Update(reading, time.Now())
				time.Sleep(time.Hour)
			}
			if synctest.Wait(); asked != c.want {
				t.Errorf("%s: asked %d times", name, asked)
			}
		})
	}
}

func TestAQueryThatHangsIsTheOnlyOneAndItsAnswerIsNotTheNextLinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := make(chan int)
		s := newSource(func(string, string) (model.SwitchPort, error) { return model.SwitchPort{Port: <-answers}, nil })
		update := func(losses float64) *model.SwitchPort {
			reading := port(model.PortActive, losses)
			s.Update(reading, time.Now())
			synctest.Wait()
			return reading.SwitchPorts.Answers["mlx5_0/1"]
		}
		update(0)
		update(1)
		update(2)
		answers <- 12
		if synctest.Wait(); update(2) != nil {
			t.Error("the answer from before the loss was taken")
		}
		answers <- 13
		// The bubble does not end while a third query waits.
		if synctest.Wait(); model.OrZero(update(2)).Port != 13 {
			t.Errorf("got %+v", update(2))
		}
	})
}
