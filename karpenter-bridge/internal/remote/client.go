// Package remote calls the provider. Every call has a deadline, and every failure comes back as an
// *Error that is fit for a log, a status or an Event.
package remote

import (
	"context"

	"google.golang.org/grpc"

	"scalewright.dev/karpenter-bridge/internal/pb"
)

// Client is safe for concurrent use. Its methods return the reply even when that holds an error,
// since NOT_FOUND comes with an account.
type Client struct {
	config Config
	// Calls with credentials take the confidential connection. With TLS, the two are one.
	open, confidential *connection
}

func (c *Client) Close() {
	c.open.close()
	c.confidential.close()
}

func (c *Client) ValidateClass(ctx context.Context, request *pb.ValidateClassRequest) (*pb.ValidateClassResponse, error) {
	return call(ctx, c, pb.ProviderClient.ValidateClass, request, request.Class)
}

func (c *Client) GetCatalog(ctx context.Context, request *pb.GetCatalogRequest) (*pb.GetCatalogResponse, error) {
	return call(ctx, c, pb.ProviderClient.GetCatalog, request, request.Class)
}

func (c *Client) Create(ctx context.Context, request *pb.CreateRequest) (*pb.CreateResponse, error) {
	return call(ctx, c, pb.ProviderClient.Create, request, request.Class)
}

func (c *Client) Get(ctx context.Context, request *pb.GetRequest) (*pb.GetResponse, error) {
	return call(ctx, c, pb.ProviderClient.Get, request, request.Class)
}

func (c *Client) List(ctx context.Context, request *pb.ListRequest) (*pb.ListResponse, error) {
	return call(ctx, c, pb.ProviderClient.List, request, request.Class)
}

func (c *Client) Delete(ctx context.Context, request *pb.DeleteRequest) (*pb.DeleteResponse, error) {
	return call(ctx, c, pb.ProviderClient.Delete, request, request.Class)
}

func (c *Client) CheckDrift(ctx context.Context, request *pb.CheckDriftRequest) (*pb.CheckDriftResponse, error) {
	return call(ctx, c, pb.ProviderClient.CheckDrift, request, request.Class)
}

func (c *Client) Reboot(ctx context.Context, request *pb.RebootRequest) (*pb.RebootResponse, error) {
	return call(ctx, c, pb.ProviderClient.Reboot, request, request.Class)
}

type reply interface{ GetError() *pb.Error }

type method[Request any, Reply reply] func(pb.ProviderClient, context.Context, Request, ...grpc.CallOption) (Reply, error)

func call[Request any, Reply reply](ctx context.Context, c *Client, send method[Request, Reply], request Request, class *pb.Class) (Reply, error) {
	route := c.open
	if class.GetCredentials() != nil {
		route = c.confidential
	}
	conn := route.get()
	// Karpenter sets no deadline, and one Create that hangs stops every NodePool.
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	response, err := send(pb.NewProviderClient(conn), ctx, request)
	if err != nil {
		err = transportError(err, class)
	} else if failure := response.GetError(); failure != nil {
		err = ProviderError(failure, class)
	}
	if Is(err, pb.Error_KIND_UNSPECIFIED) {
		// A standby's refusal looks like any other failure, and another pod may do better.
		route.redial(conn, c.config.Timeout)
	}
	return response, err
}
